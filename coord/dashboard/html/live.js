const PAUSE_MILLISECONDS = 2000;

// Each part as the server last sent it. Drawing a chart or opening a log changes the page's own.
const sent = new Map([...document.querySelectorAll(".live")].map(part => [part.id, part.innerHTML]));

function replace(part, fresh) {
  const opened = [...part.querySelectorAll("details[open]")].map(details => details.id);
  const scrolled = [...part.querySelectorAll(".scroll")].map(box => box.scrollLeft);
  const charts = part.querySelectorAll(".chart");
  charts.forEach(chart => Plotly.purge(chart));
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll("details").forEach(details => { details.open = !!details.id && opened.includes(details.id); });
  part.querySelectorAll(".scroll").forEach((box, place) => { box.scrollLeft = scrolled[place] ?? 0; });
  if (part.querySelector(".chart")) drawCharts(part);
}

async function refresh() {
  // Without any user and password that the address has, which `fetch` would refuse.
  const answer = await fetch(location.origin + location.pathname + location.search, {cache: "no-store"});
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const fresh of page.querySelectorAll(".live")) {
    const part = document.getElementById(fresh.id);
    if (!part) return location.reload();
    if (sent.get(fresh.id) === fresh.innerHTML) continue;
    sent.set(fresh.id, fresh.innerHTML);
    replace(part, fresh);
  }
}

async function keepLive() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepLive, PAUSE_MILLISECONDS);
}

setTimeout(keepLive, PAUSE_MILLISECONDS);
