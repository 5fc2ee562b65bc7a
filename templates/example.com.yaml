# A template tells Stylo where one host's content is, in place of what it would work out for itself.
# Copy this file to YOUR-HOST.yaml, or have one written: stylo template suggest HOST URL...
# Changes are live within two seconds. Try them first: stylo template test HOST URL...
host: example.com # or "*.example.com" for every subdomain
rules:
  # Where the content is. On a page where none of these match, Stylo extracts automatically and warns.
  - role: MainContent
    selectors: [.product-description-body, "#specifications"]
    paths: [/products/*] # optional, so that one host can have several kinds of page

  - role: MainContent
    selectors: [article]
    paths: [/blog/*]

  # What to remove, inside the content or anywhere else.
  - role: Boilerplate
    selectors: [.cookie-banner, .share-buttons]
