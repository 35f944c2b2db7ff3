// GraphiQL's markup has incorrect ARIA attributes, and no option corrects them.
const fixesBySelector = {
  // role=tab would hide a tab's two buttons from screen readers, so the tab list becomes a group of buttons.
  ".graphiql-tabs[role=tablist]": (tabs) => (tabs.role = "group"),
  ".graphiql-tab[role=tab]": (tab) => (tab.role = "none"),
  ".graphiql-tab[aria-selected]": (tab) => tab.removeAttribute("aria-selected"),
  ".graphiql-tab-button": (button) => (button.ariaCurrent = button.matches(".graphiql-tab-active > *")),
  ".CodeMirror textarea:not([aria-label])": (textarea) => textarea.setAttribute("aria-label", textarea.closest("[aria-label]").ariaLabel),
  '.CodeMirror-scroll[tabindex="-1"]': (pane) => (pane.tabIndex = 0),
};

export function applyAccessibilityFixes(container) {
  new MutationObserver(() => {
    for (const [selector, applyFix] of Object.entries(fixesBySelector)) container.querySelectorAll(selector).forEach(applyFix);
  }).observe(container, { subtree: true, childList: true, attributeFilter: ["aria-selected"] });
}
