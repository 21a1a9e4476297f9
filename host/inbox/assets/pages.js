// Every page works without this. It adds live updates, keys, a bar that follows the selection and, where there is no
// TLS, the way from a plain link to a sign-in's own path.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const { root } = document.body.dataset;

// Selection

// With this script, the box that selects all matching rows stands only for those that are not on the page. So a row
// on the page can be unticked by itself.
const rowBoxes = () => $$("table input[name=row]");
const matchingBox = $("[data-off-page]");
if (matchingBox) {
  matchingBox.value = matchingBox.dataset.offPage;
  matchingBox.name = matchingBox.value ? "row" : "";
}

function showSelection() {
  const ticked = rowBoxes().filter((box) => box.checked).length;
  const count = ticked + (matchingBox?.checked ? Number(matchingBox.dataset.count) : 0);
  for (const part of $$("[data-when]")) part.hidden = (part.dataset.when === "some") !== count > 0;
  for (const label of $$("[data-selected]")) label.textContent = `${count.toLocaleString("en")} selected`;
  if (matchingBox) matchingBox.indeterminate = matchingBox.checked && ticked < rowBoxes().length;
  for (const all of $$("[data-all]")) {
    const boxes = $$("input[name=row]", all.closest("table"));
    all.hidden = boxes.length < 2;
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  }
}

// A selection outlasts a visit to a row's page, for as long as the action stays as it is.
const selectionKey = $("[data-basis]")?.dataset.basis;

function saveSelection() {
  const saved = new Set(JSON.parse(sessionStorage.getItem(selectionKey)));
  for (const box of $$("input[name=row]")) {
    if (box.checked) saved.add(box.value);
    else saved.delete(box.value);
  }
  sessionStorage.setItem(selectionKey, JSON.stringify([...saved]));
}

function restoreSelection() {
  const saved = new Set(JSON.parse(sessionStorage.getItem(selectionKey)));
  const isFromDraft = sessionStorage.getItem(selectionKey) === null;
  for (const box of $$("input[name=row]")) box.checked = isFromDraft ? box.defaultChecked : saved.has(box.value);
  showSelection();
}

let lastBox;
document.addEventListener("click", ({ target, shiftKey }) => {
  const boxes = rowBoxes();
  let chosen = [];
  if (target.matches("[data-all]")) chosen = $$("input[name=row]", target.closest("table"));
  if (target.matches("[data-count]")) chosen = boxes;
  if (boxes.includes(target)) {
    const ends = [boxes.indexOf(target), boxes.indexOf(lastBox)];
    chosen = shiftKey && ends[1] >= 0 ? boxes.slice(Math.min(...ends), Math.max(...ends) + 1) : [target];
    lastBox = target;
  }
  for (const box of chosen) box.checked = target.checked;
  if (chosen.length || target === matchingBox) {
    showSelection();
    saveSelection();
  }

  const opener = target.closest("[commandfor]");
  if (opener && !("command" in opener)) { // an older browser
    const dialog = document.getElementById(opener.getAttribute("commandfor"));
    if (dialog.open) dialog.close();
    else dialog.showModal();
  }

  if (target.matches("[data-copy]")) {
    navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent).then(() => (target.textContent = "Copied"));
  }
});

document.addEventListener("submit", (event) => {
  const needsReason = /^(reject|skip) /.test(event.submitter?.value ?? "");
  const reason = needsReason && event.submitter.closest("dialog")?.querySelector("textarea");
  if (reason && !reason.value.trim()) {
    event.preventDefault();
    reason.setCustomValidity("Say why, so that the agent can do better.");
    reason.reportValidity();
    reason.setCustomValidity("");
  }
});

// Keys. None of them decides anything.

function step(by) {
  const stops = $$("[data-row], .fold > summary").filter((stop) => stop.checkVisibility());
  const at = stops.indexOf(document.activeElement.closest("[data-row]") ?? document.activeElement);
  const next = stops[at < 0 ? 0 : at + by];
  (next?.querySelector("a") ?? next)?.focus();
}

const focusButton = (key) => $$(`[data-key=${key}]`).find((button) => button.checkVisibility())?.focus();
const keys = new Map([
  ["j", () => step(1)],
  ["k", () => step(-1)],
  ["x", () => document.activeElement.closest("[data-row]")?.querySelector("input")?.click()],
  ["a", () => focusButton("a")],
  ["s", () => focusButton("s")],
  ["r", () => focusButton("r")],
  ["/", () => $("input[type=search]")?.focus()],
  ["?", () => $("#keys").togglePopover()],
]);

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey || !keys.has(event.key)) return;
  event.preventDefault();
  keys.get(event.key)();
});

// Live updates

const isBeingFilledIn = (part) =>
  $$("textarea, input.mono", part).some((field) => field.value !== field.defaultValue || field === document.activeElement);

// Rows never change under a reviewer who is deciding them: the page says that it is stale.
function update(fresh) {
  const basis = $("[data-basis]")?.dataset.basis;
  if (basis && $("[data-basis]", fresh)?.dataset.basis !== basis) {
    $("#stale > div").replaceChildren(...$$("#decisions, #ending", fresh));
    $("#stale").hidden = false;
    $("#done").hidden = true;
    for (const control of $$("#decide button, #decide input")) control.disabled = true;
    return false;
  }
  const focused = document.activeElement.id;
  const news = $("[data-news]")?.textContent;
  for (const part of basis ? $$("#decisions, #done") : $$("[data-live]")) {
    const next = fresh.getElementById(part.id);
    const open = $$("details", part).map((details) => details.open);
    if (!next || next.isEqualNode(part) || isBeingFilledIn(part)) continue;
    $$("details", next).forEach((details, i) => (details.open = open[i] ?? details.open));
    part.replaceWith(next);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (fresh.title !== document.title) $("#news").textContent = document.title = fresh.title;
  if ($("[data-news]") && $("[data-news]").textContent !== news) $("#news").textContent = $("[data-news]").textContent;
  showSelection();
  return true;
}

// A browser has few connections to one address, so a hidden tab holds none and asks now and then.
async function watch(address) {
  let waiting = new AbortController();
  document.addEventListener("visibilitychange", () => waiting.abort());
  while (address) {
    waiting = new AbortController();
    const { signal } = waiting;
    try {
      if (document.hidden) {
        await Promise.race([sleep(30_000), new Promise((resolve) => (signal.onabort = resolve))]);
      } else {
        const answer = await fetch(address, { signal });
        if (answer.redirected) return leaveOldSignIn(root);
        if (!answer.ok) throw new Error(answer.statusText);
        $("#offline").hidden = true;
        if (answer.status === 204) continue;
      }
      const page = await fetch(location.href);
      const fresh = new DOMParser().parseFromString(await page.text(), "text/html");
      if (page.status < 500 && signInOf(fresh) !== signInOf(document)) return leaveOldSignIn(root);
      if (!page.ok || page.redirected) throw new Error(page.statusText);
      address = update(fresh) && $("main", fresh).dataset.watch;
      await sleep(300);
    } catch {
      if (signal.aborted) continue;
      $("#offline").hidden = false;
      await sleep(3000);
    }
  }
}

// Signing in

// This tells one sign-in from another, and is too little of a form's token to be of any other use.
const signInOf = (page) => $("input[name=csrf]", page)?.value.slice(0, 8);

// A page whose sign-in has ended or been replaced is shown again as it now is, unless that would lose what someone is
// typing. The host then keeps their text when they send it.
function leaveOldSignIn(newRoot) {
  const holdsRefusedText = $("main > .banner.bad") && $$("textarea").some((field) => field.value);
  if (!holdsRefusedText && !isBeingFilledIn(document)) {
    location.replace(newRoot + location.pathname.slice(root.length) + location.search);
    return;
  }
  if ($("#old-sign-in")) return;
  const notice = Object.assign(document.createElement("p"), { id: "old-sign-in", className: "banner warn", role: "alert" });
  notice.textContent = "This page's sign-in has ended or been replaced. If you send this, you will be asked to confirm it.";
  ($("dialog[open]") ?? $("main")).prepend(notice);
}

// Local storage has the browser's latest sign-in. Its path is of use only where there is no TLS: see key.go.
function shareSignIn() {
  if (root.includes("/~")) localStorage.setItem("root", root);
  localStorage.setItem("signIn", signInOf(document));
  addEventListener("storage", ({ key }) => {
    const isReplaced = key === "signIn" && localStorage.getItem("signIn") !== signInOf(document);
    if (isReplaced) leaveOldSignIn(localStorage.getItem("root") ?? root);
  });
}

// This takes a page that is not signed in to the path of the browser's sign-in. It reports whether the page is leaving.
function followKey() {
  const known = localStorage.getItem("root");
  const address = $("[data-follow]")?.dataset.follow;
  if (known === root) localStorage.removeItem("root");
  if (!known || known === root || !address) return false;
  location.replace(known + address);
  return true;
}

async function awaitSignIn(address) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key === "root" && newValue) location.replace(newValue + address);
  });
  for (;;) {
    await sleep(2000);
    const answer = await fetch(root + address, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (answer?.type === "opaqueredirect") return location.replace(root + address);
  }
}

restoreSelection();
addEventListener("pageshow", restoreSelection);
for (const button of $$("[data-copy]")) button.hidden = !navigator.clipboard;
if ("signedIn" in document.body.dataset) shareSignIn();
else if (!followKey()) $("[data-submit-now]")?.submit();
if ($("[data-await]")) awaitSignIn($("[data-await]").dataset.await);
watch($("main").dataset.watch);
