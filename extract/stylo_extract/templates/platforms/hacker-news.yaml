version: 1
description: Hacker News threads
match:
  selectors: ['#hnmain']
rules:
  - role: MainContent
    selectors: [.commtext, .toptext]
  - role: Summary
    selectors: [.fatitem .titleline, .hnuser, .comhead .age]
  - role: RelatedLinks
    selectors: [a.morelink]
  - role: Boilerplate
    selectors: [.reply]
