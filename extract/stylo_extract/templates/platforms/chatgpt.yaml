version: 1
description: ChatGPT transcripts
match:
  hosts: [chatgpt.com, chat.openai.com]
rules:
  - role: MainContent
    selectors: ['[data-message-author-role]']
