// The steps of test_other_browsers.py, which a page takes by itself.

const seen = { errors: [] }, one = (selector) => document.querySelector(selector);
addEventListener("error", (event) => seen.errors.push(event.message));
const until = async (test) => { do await new Promise((go) => setTimeout(go, 50)); while (!test()); };
const drawn = () => until(() => one("body[data-ready]") && !one("[aria-busy=true]"));
const rows = (kind) => [...document.querySelectorAll(`.frame .${kind}`)].map((mark) => +mark.dataset.row);
const files = [], address = URL.createObjectURL;
URL.createObjectURL = (blob) => files.push(blob) && address(blob);
HTMLAnchorElement.prototype.click = () => {};
(async () => {
  await drawn();
  const before = one("canvas").toDataURL();
  seen.frame = [one(".frame").clientWidth, one(".frame").clientHeight];
  one("#k-value").value = 37;
  one("#k-value").dispatchEvent(new Event("change"));
  seen.kept = +one("[data-key=q_nx]").dataset.value;
  one("#query").value = "57";
  one("#search").requestSubmit();
  one("[data-zoom=in]").click();
  await drawn();
  Object.assign(seen, { torn: rows("torn"), state: location.hash, moved: one("canvas").toDataURL() !== before });
  one("#csv").click();
  seen.csv = (await files[0].text()).trim().split("\n").length;
  one("[data-save=png]").click();
  await until(() => files.at(-1).type === "image/png");
  seen.png = files.at(-1).size;
  one("#worst").click();
  seen.worst = rows("chosen");
})().catch((error) => seen.errors.push(`${error}`)).then(() => location.assign(`/seen?${encodeURIComponent(JSON.stringify(seen))}`));
