// A trigger's form: shows only the fields of its kind, and reads a schedule back as it is typed.

addEventListener("DOMContentLoaded", () => {
  const [kind, cron, zone] = ["kind", "cron", "zone"].map((name) => document.getElementById(`id_${name}`));
  const reading = document.getElementById("read-back");

  function showFields() {
    for (const { value } of kind.options) {
      for (const fields of document.querySelectorAll(`.for-${value}`)) fields.hidden = value !== kind.value;
    }
  }

  let latest;
  async function readBack() {
    const query = (latest = new URLSearchParams({ cron: cron.value, zone: zone.value }));
    const response = await fetch(`${reading.dataset.url}?${query}`, { redirect: "manual" }).catch(() => null);
    const html = response?.ok ? await response.text() : "The schedule can't be checked just now.";
    if (query === latest) reading.innerHTML = html;
  }

  if (kind) {
    kind.addEventListener("change", showFields);
    showFields();
  }
  for (const field of [cron, zone]) field?.addEventListener("input", readBack);
});
