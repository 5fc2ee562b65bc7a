version: 1
description: Sphinx
match:
  generator: [Docutils*, Sphinx*]
  selectors: ['#documentation_options', div.sphinxsidebar, div.rst-content]
rules:
  - role: MainContent
    selectors: [div.body, 'div.rst-content [itemprop="articleBody"]', article.bd-article, '#furo-main-content']
  - role: Breadcrumb
    selectors: [.wy-breadcrumbs, .bd-breadcrumbs]
  - role: RelatedLinks
    selectors: [.rst-footer-buttons, .prev-next-area, .related-pages, div.sphinxsidebar p.topless]
  - role: Boilerplate
    selectors: [.wy-breadcrumbs-aside, .viewcode-link]
