version: 1
description: MediaWiki
match:
  generator: [MediaWiki*]
rules:
  - role: Title
    selectors: ['#firstHeading']
  - role: MainContent
    selectors: ['#mw-content-text']
  - role: Breadcrumb
    selectors: ['#contentSub .subpages']
  - role: RelatedLinks
    selectors: ['#mw-normal-catlinks ul']
  - role: Boilerplate
    selectors: ['#toc', '#filetoc', .printfooter, .noprint, .navbox, .navbox-styles, .sistersitebox, table.sidebar]
