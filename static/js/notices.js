/** Shows or hides one of the floating notices: offline, ended or held. */
export function showNotice(name, visible) {
  const notice = document.querySelector(`[data-notice="${name}"]`);
  if (notice && notice.hidden === visible) notice.hidden = !visible;
}
