version: 1
description: DokuWiki
match:
  generator: [DokuWiki*]
rules:
  - role: MainContent
    selectors: ['#dokuwiki__content div.page', '#dokuwiki__content div.dw-content']
  - role: Breadcrumb
    selectors: [div.youarehere bdi]
  - role: Boilerplate
    selectors: ['#dw__toc', div.secedit]
