// Shows the chosen step. Text from the trace only ever becomes text nodes, never markup.
const byId = (id) => document.getElementById(id);
const bars = [...document.querySelectorAll(".bar")];
// A number stays as it was written, even one too long for JavaScript.
const exact = (_, value, { source } = {}) =>
  typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value;
const { messages, settings, requests } = JSON.parse(byId("history").textContent, exact);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value) ?? "");
let chosen;

function make(tag, style, ...content) {
  const node = Object.assign(document.createElement(tag), { className: style });
  node.append(...content);
  return node;
}

function row(name, gist, isNew, ...content) {
  const mark = isNew ? make("span", "badge", "new") : "";
  const summary = make("summary", "", make("b", "", name), gist, mark);
  return make("details", isNew ? "row new" : "row", summary, ...content);
}

function drawMessage({ index, message }, isNew) {
  const { role, content } = message;
  const blocks = Array.isArray(content) ? content : [{ type: "text", text: content }];
  const parts = blocks.map((block) => block ?? {}).map((block) => ({
    kind: (block.type ?? "(no type)") + (block.is_error ? " (is_error)" : ""),
    name: block.name ?? "",
    id: block.id ?? block.tool_use_id ?? "",
    text: asText(block.text ?? block.thinking ?? block.input ?? block.content ?? block),
  }));
  const said = parts.filter(({ kind }) => !kind.includes("thinking"));
  const gist = said.map(({ kind, name, text }) => `${kind}: ${name} ${text.slice(0, 150)}`);
  const drawn = parts.map(({ kind, name, id, text }) =>
    make("div", `block ${kind}`, make("small", "", `${kind} ${name} ${id}`), make("pre", "", text)));
  const node = row(`[${index}] ${role}`, make("span", "gist", gist.join(" ")), isNew, ...drawn);
  return Object.assign(node, { open: isNew });
}

function drawSettings(request, other, marked) {
  const now = settings[request.settings], past = settings[requests[request.previous]?.settings];
  if (!now) return [make("p", "notice", "System and tools cannot be shown: the trace lacks a line.")];
  const changed = (name) =>
    marked && (past ? asText(past[name]) !== asText(now[name]) : request.first);
  const { system, tools = [], ...rest } = now;
  // A request that the server rejected may have any shape.
  const namesIn = (list) => (Array.isArray(list) ? list.map((tool) => tool?.name ?? "(no name)") : []);
  const names = namesIn(tools), theirs = namesIn(settings[other?.settings]?.tools ?? tools);
  const offered = make("span", "tools",
    ...names.map((name) => make(theirs.includes(name) ? "span" : "mark", "", name)),
    ...theirs.filter((name) => !names.includes(name)).map((name) => make("s", "", `no ${name}`)));
  const text = (name, value, isNew) =>
    row(name, make("span", "gist", value), isNew, make("pre", "", value));
  const others = Object.entries(rest).map(([name, value]) => `${name}: ${asText(value)}`);
  return [
    text("system", asText(system), changed("system")),
    row("tools", offered, changed("tools"), make("pre", "", JSON.stringify(tools, null, 2))),
    text("also", others.join("\n"), Object.keys({ ...past, ...rest }).some(
      (name) => name !== "system" && name !== "tools" && changed(name))),
  ];
}

function drawRequest(key, title, otherKey, marked) {
  const request = requests[key], chain = [];
  for (let at = request.last; at !== null; at = messages[at].before) chain.unshift(messages[at]);
  const lost = request.length - chain.length;
  const rows = chain.map((each) => drawMessage(each, marked && each.index >= request.kept));
  const old = rows.length > 10 ? rows.splice(0, Math.min(request.kept - lost, rows.length - 4)) : [];
  const tokens = request.tokens ? `, about ${request.tokens.toLocaleString("en")} tokens` : "";
  const size = `${request.length} message${request.length === 1 ? "" : "s"}${tokens}`;
  const node = make("div", "request", make("h3", "", title),
    ...drawSettings(request, requests[otherKey], marked), make("h4", "", `messages[]: ${size}`));
  if (lost) node.append(make("p", "notice", `The first ${lost} cannot be shown: the trace lacks a line.`));
  if (old.length) node.append(row(`[${lost}] to [${lost + old.length - 1}]`, "as before", false, ...old));
  node.append(...rows);
  if (!lost && request.settings !== null) {
    const body = { ...settings[request.settings], messages: chain.map((each) => each.message) };
    const json = make("pre", "json", JSON.stringify(body, null, 2));
    node.append(make("details", "", make("summary", "", "The whole request as JSON"), json));
  }
  return node;
}

function show(key) {
  const template = byId(`step-${key}`), body = template.content.cloneNode(true);
  const slot = body.querySelector(".requests");
  if (slot) {
    const { beside, theirs, ours } = slot.dataset;
    if (requests[beside]) slot.append(drawRequest(beside, `${theirs} (step ${beside.split("-")[1]})`, key, false));
    else if (theirs) slot.before(make("p", "notice", `${theirs}: not in the trace.`));
    slot.append(drawRequest(key, ours, beside, true));
  }
  byId("title").textContent = template.dataset.title;
  byId("body").textContent = "";
  byId("body").append(body);
  chosen?.removeAttribute("aria-current");
  chosen = bars.find((bar) => bar.dataset.step === key);
  chosen.setAttribute("aria-current", "step");
  for (const bar of chosen.closest(".bars").querySelectorAll(".bar")) bar.tabIndex = bar === chosen ? 0 : -1;
}

function choose(bar) {
  if (!bar) return;
  show(bar.dataset.step);
  bar.scrollIntoView({ block: "nearest", inline: "nearest" });
  // Keep the chart in sight too, where that leaves the step room.
  const both = byId("step").offsetTop - byId("chart").offsetTop < 0.6 * innerHeight;
  byId(both ? "chart" : "step").scrollIntoView();
  if (!document.activeElement.closest("nav")) (both ? bar : byId("title")).focus({ preventScroll: true });
}

// Bring what a link was about into view: a call with its result, say.
function pick(topic) {
  const about = (wanted) =>
    [...byId("body").querySelectorAll("[data-topic]")].filter((each) => each.dataset.topic === wanted);
  const picked = about(topic).length ? about(topic) : about("reply"); // a call that never ran
  if (!picked.length) return;
  for (const each of picked) each.classList.add("picked");
  picked[0].style.scrollMarginTop = `${document.querySelector("nav").offsetHeight + 6}px`;
  picked[0].scrollIntoView();
  picked[0].tabIndex = -1;
  picked[0].focus({ preventScroll: true });
}

function backToChart() {
  byId("chart").scrollIntoView();
  chosen.focus();
}

const move = (by, from = chosen) => choose(bars[bars.indexOf(from) + by]);
byId("back").onclick = () => move(-1);
byId("on").onclick = () => move(1);
byId("up").onclick = backToChart;
document.onclick = ({ target }) => {
  const { step, topic } = target.closest("[data-step]")?.dataset ?? {};
  choose(bars.find((bar) => bar.dataset.step === step));
  if (topic) pick(topic);
};
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Escape") backToChart();
  if (!by || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  move(by, event.target.closest(".bar") ?? chosen);
};
// Open on the step that teaches most: a fresh list beside a long one, if there is one.
const templates = [...document.querySelectorAll("template")];
const beside = (each) => requests[each.content.querySelector(".requests")?.dataset.beside];
const best = templates.find((each) => beside(each)?.length > 1) ?? templates.find(beside);
show((best ?? templates[0]).id.replace("step-", ""));
