version: 1
description: XenForo 2
match:
  selectors: ['#XF']
rules:
  - role: Title
    selectors: [h1.p-title-value]
  - role: MainContent
    selectors: [article.message .message-body, article.message .message-attachments]
  - role: Summary
    selectors: [article.message .message-name]
  - role: Breadcrumb
    selectors: ['.p-breadcrumbs:not(.p-breadcrumbs--bottom)']
  - role: RelatedLinks
    selectors: [.block-outer--after .pageNav]
  - role: Boilerplate
    selectors: [.bbCodeBlock-expandLink, .message-signature]
