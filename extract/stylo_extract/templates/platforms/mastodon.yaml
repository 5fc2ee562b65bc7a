version: 1
description: Mastodon threads
match:
  selectors: ['#mastodon']
rules:
  - role: MainContent
    selectors: [.status__content, .media-gallery, .status-card]
  - role: Summary
    selectors: [.display-name, .status__relative-time]
