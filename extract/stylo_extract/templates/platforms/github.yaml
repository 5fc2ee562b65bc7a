version: 1
description: GitHub issues, pull requests and read-me files
match:
  hosts: [github.com]
rules:
  - role: MainContent
    selectors: [.comment-body, article.markdown-body, '[data-testid="markdown-body"]']
  - role: Summary
    selectors:
      - .timeline-comment-header a.author
      - .review-comment a.author
      - .timeline-comment-header relative-time
      - .review-comment relative-time
  - role: Boilerplate
    selectors: [.js-comment-update, .js-preview-body]
