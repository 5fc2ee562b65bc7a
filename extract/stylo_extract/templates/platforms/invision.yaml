version: 1
description: Invision Community
match:
  selectors: ['#elPostFeed']
rules:
  - role: Title
    selectors: [h1]
  - role: MainContent
    selectors: ['#elPostFeed [data-role="commentContent"]']
  - role: Summary
    selectors: ['#elPostFeed aside.ipsEntry__author-column .ipsEntry__username', '#elPostFeed aside .cAuthorPane_author']
  - role: Breadcrumb
    selectors: [.ipsBreadcrumb--top, .ipsBreadcrumb_top]
  - role: RelatedLinks
    selectors: [.ipsPagination__next, .ipsPagination_next]
  - role: Boilerplate
    selectors: [.ipsEdited]
