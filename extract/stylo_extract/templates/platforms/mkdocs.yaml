version: 1
description: Material for MkDocs
match:
  generator: ['*mkdocs-material*', zensical*]
rules:
  - role: MainContent
    selectors: [.md-content__inner]
  - role: Breadcrumb
    selectors: [.md-path]
  - role: RelatedLinks
    selectors: [.md-footer__inner]
  - role: Boilerplate
    selectors: [.md-content__button, .md-source-file, .md-feedback]
