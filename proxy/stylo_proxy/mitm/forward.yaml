# The rules of `stylo mitmproxy` in forward mode, where the clients are your own.
version: 1
rules:
  - name: asked-for-markdown
    accept: markdown
    action: extract-markdown

  # These read HTML as data, or click and type in a real browser. They often inherit a proxy from the environment.
  - name: needs-html
    names: [pip, uv, poetry, pdm, unearth, git, HeadlessChrome]
    action: pass

  - name: own-agents
    types: [AiBot, tool, disguised]
    action: extract-markdown
