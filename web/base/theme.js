/** Light or dark: as the system has it, until the reader chooses. */

const THEME_KEY = "glim-theme";

/** @param {string} theme */
function applyTheme(theme) {
  document.documentElement.dataset.theme = theme;
  document.dispatchEvent(new Event("themechange"));
}

/**
 * The browser may forbid storage. Then a choice lasts as long as the page.
 * @param {string} [chosen]
 */
function storedTheme(chosen) {
  try {
    if (chosen) sessionStorage.setItem(THEME_KEY, chosen);
    return sessionStorage.getItem(THEME_KEY);
  } catch (error) {
    return null;
  }
}

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

export function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => applyTheme(storedTheme() ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", apply);
  apply();
}

export function toggleTheme() {
  const theme = isDark() ? "light" : "dark";
  storedTheme(theme);
  applyTheme(theme);
}

/**
 * A variable of style/base.css.
 * @param {string} name
 */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
