version: 1
description: phpBB
match:
  selectors: ['#phpbb']
rules:
  - role: Title
    selectors: [h2.topic-title]
  - role: MainContent
    selectors: [.postbody .content, .postbody .attachbox]
  - role: Summary
    selectors: [.postbody p.author]
  - role: Breadcrumb
    selectors: ['#nav-breadcrumbs']
  - role: RelatedLinks
    selectors: [.bar-bottom .pagination ul]
  - role: Boilerplate
    selectors: [.codebox > p, .signature]
