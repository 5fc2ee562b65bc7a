version: 1
description: Reddit threads, old and new
match:
  hosts: [reddit.com, '*.reddit.com']
rules:
  - role: Title
    selectors: [shreddit-post h1]
  - role: MainContent
    selectors:
      - .thing.link .usertext-body
      - .thing.comment .usertext-body
      - 'shreddit-post [slot="text-body"]'
      - 'shreddit-comment [slot="comment"]'
  - role: Summary
    selectors:
      - .thing.comment .tagline a.author
      - .thing.comment .tagline .score.unvoted
      - .thing.comment .tagline time
      - 'shreddit-comment [slot="commentMeta"] a[href*="/user/"]'
