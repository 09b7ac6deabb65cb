// Asks the daemon for its state, and shows it.

import {decode, drawChart, drawPicture, element} from "./live_drawing.js";

const PERIOD_MS = 300, HIDDEN_PERIOD_MS = 1000, PATIENCE_MS = 3000;
// With more alerts or more text than this, the bar only names them.
const MAX_FULL_ALERTS = 3, MAX_FULL_ALERT_CHARS = 360;
const [bar, summaries, details] = ["#alerts", "#summaries", "#details"].map(id => document.querySelector(id));
let latest = {pipelines: []};

// Leaves an unchanged node alone, so that its text can be selected and is not read out again.
function fill(node, children) {
  if (node.innerHTML !== children.map(child => child.outerHTML).join("")) node.replaceChildren(...children);
}

function alertLine({name, text, className = ""}) {
  return element("p", {className}, element("b", {}, name), element("span", {}, text && `. ${text}`));
}

function showAlerts(isSilent) {
  const {pipelines, refusal} = latest;
  const hasEnded = pipelines.length > 0 && pipelines.every(each => each.state === "finished");
  const alerts = pipelines.flatMap(each => each.alerts.map(({name, text}) => ({name: `${each.name}: ${name}`, text})));
  if (refusal) alerts.unshift({name: "New config refused", text: `The old one goes on: ${refusal}`, className: "daemon"});
  if (isSilent && !hasEnded) {
    const text = "What is shown is old. Check the daemon and the network.";
    alerts.unshift({name: "No answer", text, className: "daemon"});
  }
  const calm = hasEnded ? {name: "Finished", text: "This is the last result."} : {name: "No alarms", text: ""};
  fill(bar, (alerts.length ? alerts : [{...calm, className: "calm"}]).map(alertLine));
  const isMany = alerts.length > MAX_FULL_ALERTS || bar.textContent.length > MAX_FULL_ALERT_CHARS;
  document.body.classList.toggle("many", isMany);
  document.body.classList.toggle("silent", isSilent && !hasEnded);
  const names = alerts.map(alert => alert.name).join("; ");
  document.title = `${names ? `⚠ ${names}` : calm.name} – edge`;
}

function terms(figures = {}, long) {
  return Object.entries(figures).map(([label, text]) =>
    element("div", label === long ? {className: "long"} : {}, element("dt", {}, label), element("dd", {}, text)));
}

function showSummary(section, {name, origin, state, panel}) {
  const find = selector => section.querySelector(selector);
  find("h2").textContent = name;
  find(".origin").textContent = origin;
  find(".state").textContent = find(".state").dataset.state = state;
  fill(find(".figures"), terms(panel.figures, panel.long_figure));
  section.className = panel.reasons?.length ? "doubtful" : panel.is_good ? "good" : "";
  find(".verdict").hidden = !panel.verdict;
  find(".verdict b").textContent = panel.verdict;
  find(".verdict span").textContent = panel.reasons?.join(" ");
}

function nozzleRow(label, states, watched) {
  const chips = states.map((isOpen, nozzle) => element(
    "i", {className: `${isOpen ? "open" : ""} ${nozzle === watched ? "watched" : ""}`, title: isOpen ? "open" : "closed"}, nozzle));
  return [element("span", {}, label), element("div", {}, ...chips)];
}

function showDetails(section, pipeline) {
  const find = selector => section.querySelector(selector);
  const {panel, picture, result, notices} = pipeline, charts = panel.charts ?? [];
  find("h2").textContent = pipeline.name;
  fill(find(".alerts"), pipeline.alerts.map(alertLine));
  fill(find(".nozzles"), [
    ...panel.planned_open ? nozzleRow("Planned open", panel.planned_open) : [],
    ...pipeline.valves ? nozzleRow("Reported open", pipeline.valves, panel.watched_nozzle) : []]);
  fill(find(".facts"), terms(pipeline.facts));
  fill(find("table"), (panel.table ?? []).map(row => element("tr", {}, ...row.map(cell => element("td", {}, cell)))));

  find(".result").hidden = !result;
  if (result) {
    drawPicture(find(".result .picture"), result);
    find(".result figcaption").textContent = `${result.caption}, read ${result.age_s.toFixed(0)}\xa0s ago`;
  }
  // Once there has been a picture its place is kept, so that the page does not jump.
  find(".view").hidden = !(section.hasView ||= Boolean(picture));
  drawPicture(find(".view .picture"), picture);
  find("meter").value = picture?.focus ?? 0;
  find(".focus b").textContent = picture?.focus?.toFixed(0) ?? "–";
  find(".view figcaption").textContent = picture ? picture.caption : "No picture";

  find(".charts").replaceChildren(...charts.map(chart => element(
    "figure", {}, element("figcaption", {}, chart.title), document.createElementNS(find("svg").namespaceURI, "svg"))));
  section.querySelectorAll(".charts svg").forEach((svg, index) => drawChart(svg, charts[index]));

  const frames = `Frames: ${pipeline.frames_processed} measured, ${pipeline.frames_dropped} dropped.`;
  find(".note").textContent = `${panel.note ?? ""} ${frames}`;
  find("details").hidden = !notices.length;
  find("summary").textContent = `Latest notice: ${notices.at(-1)}`;
  fill(find("ul"), notices.slice(0, -1).reverse().map(text => element("li", {}, text)));
}

function showPipelines() {
  for (const [parent, template, show] of [[summaries, "#summary", showSummary], [details, "#detail", showDetails]]) {
    while (parent.children.length > latest.pipelines.length) parent.lastElementChild.remove();
    while (parent.children.length < latest.pipelines.length) {
      parent.append(document.querySelector(template).content.cloneNode(true));
    }
    latest.pipelines.forEach((pipeline, index) => show(parent.children[index], pipeline));
  }
  const isStacked = summaries.firstElementChild?.offsetTop !== summaries.lastElementChild?.offsetTop;
  document.body.classList.toggle("stacked", isStacked);
  // No part shrinks again, or text that comes and goes would shake all that lies below it.
  for (const part of document.querySelectorAll(".figures, .verdict, .sprayer, .columns, .result figcaption, .note")) {
    part.style.minHeight = `${part.getBoundingClientRect().height}px`;
  }
}

async function ask() {
  // A hidden tab still shows alarms in its title, but has the daemon make no pictures.
  const response = await fetch(document.hidden ? "live.json?no_pictures" : "live.json", {signal: AbortSignal.timeout(PATIENCE_MS)});
  const answer = await response.json();
  await Promise.allSettled(answer.pipelines.flatMap(each => [each.picture, each.result]).filter(Boolean).map(decode));
  return answer;
}

async function refresh() {
  const answer = await ask().catch(() => null);
  setTimeout(refresh, document.hidden ? HIDDEN_PERIOD_MS : PERIOD_MS);
  latest = answer ?? latest;
  showAlerts(!answer);
  if (answer && !document.hidden) showPipelines();
}

let width = innerWidth;
addEventListener("resize", () => {
  // A phone's height changes whenever it is scrolled.
  if (width === innerWidth) return;
  width = innerWidth;
  for (const part of document.querySelectorAll("main [style]")) part.style.minHeight = "";
  showPipelines();
});
document.addEventListener("visibilitychange", showPipelines);
refresh();
