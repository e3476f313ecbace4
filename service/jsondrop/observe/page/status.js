// Swaps in a fresh page. A reload would lose the selection and what is unfolded, and end at the first outage.
const EVERY_MS = 3000;

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  document.title = fresh.title;
  if (getSelection().toString()) return;
  for (const unfolded of document.querySelectorAll("details[open]")) {
    fresh.getElementById(unfolded.id)?.setAttribute("open", "");
  }
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
}

async function keepFresh() {
  const stale = document.getElementById("stale");
  try {
    await refresh();
    stale.hidden = true;
  } catch {
    stale.hidden = false;
    document.title = "No answer";
  }
  setTimeout(keepFresh, EVERY_MS);
}

setTimeout(keepFresh, EVERY_MS);
