# yaml-language-server: $schema=config/schemas/policies.json
#
# Who gets what. The first rule that matches wins, and a request that matches none passes untouched.
# Stylo reloads this file when you save it. To try a change first:
#
#   stylo policy check
#   stylo policy explain /docs/intro --client GPTBot
#   stylo policy replay /var/log/nginx/access.log
version: 1
rules:
  # Blocks and throttles go here, above the Markdown rules, or a client gets round them by asking for Markdown.
  # With `dry_run: true` a rule only logs what it would have done.
  #
  # - name: no-training
  #   types: [ai_crawler]
  #   action: block
  #   message: This site may not be used to train models.
  #   dry_run: true
  #
  # - name: steady-pace
  #   types: [AiBot]
  #   action: throttle
  #   limit: 120/minute
  #   per: name

  # These pages are forms. They are of no use as Markdown, whoever asks.
  - name: forms-stay-html
    path: [/cart, /cart/*, /basket, /basket/*, /checkout, /checkout/*, /checkouts/*,
           /login, /login/*, /login.*, /signin, /signin/*, /sign-in, /sign-in/*,
           /account/login*, /accounts/login*, /user/login*, /users/sign_in, /wp-login.php,
           /admin, /admin/*, /administrator, /administrator/*, /wp-admin, /wp-admin/*]
    action: pass

  - name: asked-for-markdown
    accept: markdown
    action: extract-markdown

  # These agents click and type in a real browser, so they need the real page.
  - name: browser-agents-stay-html
    names: [ChatGPT-Agent, Google-Agent, GoogleAgent-Mariner, AmazonBuyForMe, AgentCore-Browser, NovaAct,
            Manus-User, Devin, TwinAgent, Anchor-Browser]
    action: pass

  # AiBot is ai_crawler, ai_search and ai_agent. People, search engines and link previews match no rule and get HTML.
  - name: ai-clients
    types: [AiBot]
    confidence: ">= 0.85"
    action: extract-markdown
    profile: rag-full

  # Scripts that pose as a browser or as a known bot. Read your log for a few days, then remove `dry_run`.
  - name: disguised-crawlers
    types: [disguised]
    confidence: ">= 0.85"
    action: extract-markdown
    dry_run: true
