// Shows the chosen step. Text from the trace is only ever added as text, never as HTML.
"use strict";

const byId = (id) => document.getElementById(id);
const STEPS = JSON.parse(byId("steps").textContent);
const KEYS = Object.keys(STEPS);
const BARS = [...document.querySelectorAll(".bar")];
const SHORT_TEXT = 700; // characters; the rest is behind a button
const FEW_MESSAGES = 5; // more old ones than this are folded, so that the new ones are in view
const COMPARISONS = {
  child: { chosen: "The child", other: "Its parent", list: "a fresh list" },
  compaction: { chosen: "After the compaction", other: "Before", list: "a new history" },
};
let chosen = KEYS[0];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function plain(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

// A step holds only what it changed, so the whole request is built from the steps before it.
function requestOf(key) {
  const chain = [];
  for (let step = STEPS[key]; step?.added; step = STEPS[step.previous]) chain.push(step);
  if (!chain.length) return null;
  let settings = {};
  const messages = [];
  for (const step of chain.reverse()) {
    settings = step.settings ?? settings;
    messages.length = step.kept;
    messages.push(...step.added);
  }
  return { ...settings, messages };
}

function blocksOf(content) {
  const parts = Array.isArray(content) ? content : [content ?? ""];
  return parts.map((part) => (part?.type ? part : { type: "text", text: plain(part) }));
}

function textOf(block) {
  switch (block.type) {
    case "text":
      return plain(block.text ?? "");
    case "thinking":
      return plain(block.thinking ?? "");
    case "tool_use":
      return `${block.name} ${JSON.stringify(block.input)}`;
    case "tool_result":
      return blocksOf(block.content).map(textOf).join("\n");
    default:
      return plain(block);
  }
}

function longText(text) {
  if (text.length <= SHORT_TEXT) return element("pre", "", text);
  const more = element("button", "link", `Show all ${text.length.toLocaleString("en")} characters`);
  const node = element("pre", "", `${text.slice(0, SHORT_TEXT)}…\n`, more);
  more.onclick = () => {
    node.replaceChildren(text);
    node.tabIndex = -1;
    node.focus({ preventScroll: true }); // the button is gone, and the keyboard needs a place
  };
  return node;
}

function blockView(block) {
  const view = element("div", "", longText(textOf(block)));
  if (block.is_error) view.prepend(element("small", "bad", `${block.type}, is_error`));
  else if (block.type !== "text") view.prepend(element("small", "remark", block.type));
  return view;
}

function part(name, preview, content) {
  const label = element("b", "", name);
  const summary = element("summary", "", label, " ", element("span", "preview", ...preview));
  return element("details", "part", summary, ...blocksOf(content).map(blockView));
}

function textPart(name, content) {
  const blocks = blocksOf(content).filter((block) => block.type !== "thinking");
  return part(name, [blocks.map(textOf).join(" ").slice(0, 200)], content);
}

function toolNames(request) {
  return [request.tools ?? []].flat().map((tool) => String(tool?.name));
}

function toolsPart(request, other) {
  const names = toolNames(request);
  const otherNames = toolNames(other ?? request);
  const missing = otherNames.filter((name) => !names.includes(name));
  const marks = missing.flatMap((name) => [" ", element("mark", "", `no ${name}`)]);
  const node = part("tools", [names.join(" "), ...marks], plain(request.tools ?? []));
  node.classList.add("tools");
  return node;
}

// `other` is the request that this one is compared with. What differs from it is coloured.
function requestParts(request, other, firstNew, listMark) {
  const settings = { system: textPart("system", request.system), tools: toolsPart(request, other) };
  for (const [name, node] of Object.entries(settings)) {
    node.classList.toggle("differs", Boolean(other) && plain(request[name]) !== plain(other[name]));
  }
  const heading = element("h4", "", "messages[] ");
  if (listMark) heading.append(element("mark", "", listMark));
  const rows = request.messages.map((message, index) => {
    const content = message ? message.content : "(This message was on a damaged line.)";
    const row = textPart(`[${index}] ${message?.role ?? ""}`, content);
    row.open = index >= firstNew;
    row.classList.toggle("differs", row.open);
    return row;
  });
  if (firstNew > FEW_MESSAGES && firstNew <= rows.length) {
    const summary = element("summary", "", `${firstNew} earlier messages, sent again`);
    rows.unshift(element("details", "part earlier", summary, ...rows.splice(0, firstNew)));
  }
  const whole = element("details", "whole", element("summary", "remark", "The whole request"));
  whole.append(element("pre", "", plain(request)));
  return [settings.system, settings.tools, heading, ...rows, whole];
}

function replyParts(reply) {
  if (!reply) return [element("h4", "", "The trace holds no reply")];
  const row = textPart(`stop_reason: ${reply.stop_reason}`, reply.content);
  row.open = true;
  return [element("h4", "", "The reply"), row];
}

function columnsOf(key) {
  const step = STEPS[key];
  const request = requestOf(key);
  const beside = request && step.beside && requestOf(step.beside.key);
  const column = element("div", "request");
  const columns = [column];
  if (beside) {
    const words = COMPARISONS[step.beside.kind];
    column.append(element("h3", "", words.chosen));
    column.append(...requestParts(request, beside, step.kept, words.list));
    const parts = requestParts(beside, null, Infinity);
    columns.push(element("div", "request other", element("h3", "", words.other), ...parts));
  } else if (request) {
    column.append(...requestParts(request, requestOf(step.previous), step.kept));
  } else {
    column.append(element("p", "remark", "The trace does not hold this request."));
  }
  column.append(...replyParts(step.reply));
  return columns;
}

function choose(key) {
  chosen = key;
  for (const bar of BARS) {
    const isChosen = bar.dataset.step === key;
    bar.setAttribute("aria-current", isChosen);
    bar.tabIndex = isChosen ? 0 : -1; // Tab stops at one bar, and the arrows reach the others
  }
  byId("title").textContent = STEPS[key].title;
  byId("requests").replaceChildren(...columnsOf(key));
  byId("step").hidden = false;
}

function move(distance) {
  choose(KEYS[KEYS.indexOf(chosen) + distance] ?? chosen);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-step]");
  if (!button) return;
  choose(button.dataset.step);
  const title = byId("title");
  const news = document.querySelector(".differs[open]") ?? title;
  const isAbove = title.getBoundingClientRect().top < 0;
  const isBelow = news.getBoundingClientRect().top > innerHeight - 100;
  if (isAbove || isBelow) byId("step").scrollIntoView();
  if (!BARS.includes(button)) title.focus({ preventScroll: true });
});

byId("chart").addEventListener("keydown", (event) => {
  const distance = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!distance || event.altKey || event.metaKey) return; // those keys go back a page
  event.preventDefault();
  move(distance);
  BARS[KEYS.indexOf(chosen)].focus();
});
byId("earlier").onclick = () => move(-1);
byId("later").onclick = () => move(1);

if (KEYS.length) {
  BARS[0].tabIndex = 0;
  // On a narrow screen, an open step would push the cards out of sight.
  const isWide = matchMedia("(min-width: 1000px)").matches;
  if (isWide) choose(KEYS.find((key) => STEPS[key].beside) ?? KEYS[0]);
}
