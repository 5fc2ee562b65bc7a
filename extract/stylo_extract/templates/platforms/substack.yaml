version: 1
description: Substack notes
match:
  hosts: [substack.com, '*.substack.com']
  selectors: [div.FeedProseMirror]
rules:
  - role: MainContent
    selectors: ['[class*="feedPermalinkUnit"] [class*="feedCommentBody-"]']
