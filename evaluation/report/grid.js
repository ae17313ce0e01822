// The grid of tasks by agents. Mined text only ever becomes a text node.
"use strict";

const PAGE_SIZE = 50;
const { folder, agents, tasks } = JSON.parse(document.getElementById("grid-data").textContent);
const form = document.getElementById("filters");
const fields = form.elements;

for (const task of tasks) {
  const sum = (index) => task.cells.reduce((total, cell) => total + cell[index], 0);
  task.rate = sum(1) ? sum(0) / sum(1) : null;
  task.words = `${task.id} ${task.title}`.toLowerCase();
}

const SOLVED = {
  never: (rate) => rate === 0,
  sometimes: (rate) => rate > 0 && rate < 1,
  always: (rate) => rate === 1,
  ungraded: (rate) => rate === null,
};
const FILTERS = {
  search: (task, text) => text.toLowerCase().split(/\s+/).every((word) => task.words.includes(word)),
  repo: (task, repo) => task.repo === repo,
  language: (task, language) => task.language === language,
  split: (task, split) => task.split === split || (split === "test" && task.split === "audited"),
  flag: (task, flag) => (flag === "none" ? !task.flags.length : task.flags.includes(flag)),
  solved: (task, how) => SOLVED[how](task.rate),
  from: (task, day) => task.merged >= day,
  to: (task, day) => task.merged <= day,
};
const ORDERS = {
  newest: (a, b) => b.merged.localeCompare(a.merged),
  oldest: (a, b) => a.merged.localeCompare(b.merged),
  hardest: (a, b) => (a.rate ?? 2) - (b.rate ?? 2),
  weakest: (a, b) => (a.strength ?? 2) - (b.strength ?? 2),
  largest: (a, b) => b.lines - a.lines,
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function link(task, anchor, child) {
  const made = element("a", "", child);
  made.href = `./${encodeURIComponent(folder)}/${task.page}${anchor}`;
  return made;
}

function percent(share) {
  return share === null ? "–" : `${Math.round(100 * share)}%`;
}

function agentCell(task, [resolved, attempts], agent) {
  if (!attempts) return element("td", "cell faint", "–");
  const single = resolved ? "✓" : "✗";
  const label = attempts === 1 ? single : `${resolved}/${attempts}`;
  const cell = element("td", "cell graded", link(task, `#${agent.anchor}`, label));
  cell.title = `${agent.name}: ${resolved} of ${attempts} resolved`;
  cell.style.setProperty("--share", resolved / attempts);
  return cell;
}

function row(task) {
  const marks = task.flags.flatMap((flag) => [" ", element("mark", "", flag)]);
  return element(
    "tr",
    "",
    element("td", "", link(task, "", element("code", "", task.id))),
    element("td", "title", element("bdi", "", task.title), ...marks),
    element("td", task.split === "audited" ? "" : "faint", task.split),
    element("td", "number faint", task.merged),
    element("td", "number", task.lines),
    element("td", "number", percent(task.strength)),
    element("td", "number", percent(task.rate)),
    ...task.cells.map((cell, index) => agentCell(task, cell, agents[index])),
  );
}

function draw() {
  const active = Object.keys(FILTERS).filter((name) => fields[name].value);
  const found = tasks.filter((task) => active.every((name) => FILTERS[name](task, fields[name].value)));
  found.sort(ORDERS[fields.order.value] ?? ORDERS.newest);
  const lastPage = Math.max(0, Math.ceil(found.length / PAGE_SIZE) - 1);
  const page = Math.max(0, Math.min(parseInt(fields.page.value) || 0, lastPage));
  const start = page * PAGE_SIZE;
  const shown = found.slice(start, start + PAGE_SIZE);
  fields.page.value = page;
  fields.previous.disabled = page === 0;
  fields.next.disabled = page === lastPage;
  const count = found.length.toLocaleString("en");
  fields.count.value = found.length ? `${start + 1} to ${start + shown.length} of ${count}` : "No task fits";
  document.getElementById("grid").replaceChildren(...shown.map(row));
}

// The address holds the filters, so that they survive a visit to a task and can be shared.
function change(page) {
  fields.page.value = page;
  draw();
  const chosen = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
}

function addOptions(name, values) {
  fields[name].append(...[...new Set(values)].sort().map((value) => new Option(value, value)));
}

addOptions("repo", tasks.map((task) => task.repo));
addOptions("language", tasks.map((task) => task.language));
addOptions("flag", tasks.flatMap((task) => task.flags));
for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  const field = fields.namedItem(name);
  if (field) field.value = value;
}
form.addEventListener("input", () => change(0));
form.addEventListener("submit", (event) => event.preventDefault());
fields.previous.addEventListener("click", () => change(Number(fields.page.value) - 1));
fields.next.addEventListener("click", () => change(Number(fields.page.value) + 1));
draw();
