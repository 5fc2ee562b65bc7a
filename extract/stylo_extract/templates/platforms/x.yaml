version: 1
description: X articles and posts
match:
  hosts: [x.com, twitter.com]
rules:
  - role: Title
    selectors: ['[data-testid="twitter-article-title"]']
  - role: MainContent
    selectors:
      - '[data-testid="twitterArticleRichTextView"]'
      - '[data-testid="tweetText"]'
      - '[data-testid="tweetPhoto"]'
