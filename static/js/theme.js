// Runs before the first paint. The admin keeps its theme under the same key, in the same form.
{
  const root = document.documentElement;
  const following = { auto: "light", light: "dark", dark: "auto" };
  root.classList.add("js");
  root.dataset.theme = "auto";
  try {
    root.dataset.theme = JSON.parse(localStorage.getItem("adminTheme")) ?? "auto";
  } catch {
    // Storage is switched off, so the system's theme applies.
  }

  const nameTheme = () => {
    for (const name of document.querySelectorAll("[data-theme-name]")) name.textContent = root.dataset.theme;
  };
  document.addEventListener("DOMContentLoaded", nameTheme);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-next-theme]")) return;
    root.dataset.theme = following[root.dataset.theme] ?? "auto";
    nameTheme();
    localStorage.setItem("adminTheme", JSON.stringify(root.dataset.theme));
  });
}
