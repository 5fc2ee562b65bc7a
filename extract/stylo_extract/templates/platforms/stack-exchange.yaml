version: 1
description: Stack Exchange questions
match:
  selectors: ['#question-header']
rules:
  - role: Title
    selectors: ['#question-header h1']
  - role: MainContent
    selectors: [.js-post-body]
  - role: Summary
    selectors: ['.post-signature:last-child .user-details > a']
  - role: RelatedLinks
    selectors: [.sidebar-related .question-hyperlink, .pager-answers]
