version: 1
description: MediaWiki
match:
  generator: [MediaWiki*]
  selectors: ['#mw-content-text']
rules:
  - role: Title
    selectors: ['#firstHeading']
  - role: MainContent
    selectors: ['#mw-content-text']
  - role: RelatedLinks
    selectors: ['#mw-normal-catlinks']
  - role: Boilerplate
    selectors:
      - .mw-editsection
      - '#toc'
      - .navbox
      - .navbox-styles
      - .sidebar
      - .noprint
      - .printfooter
      - .ambox
      - .sistersitebox
      - .mw-jump-link
