version: 1
description: Docusaurus
match:
  generator: [Docusaurus*]
rules:
  - role: MainContent
    selectors: [.theme-doc-markdown]
  - role: Breadcrumb
    selectors: [.theme-doc-breadcrumbs]
  - role: RelatedLinks
    selectors: [.pagination-nav]
