"""Pure rules make a plan, and one function applies it."""
