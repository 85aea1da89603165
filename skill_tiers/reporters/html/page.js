// The URL fragment holds the whole view: `#q=…&tier=…&open=ID+ID&at=ID`, or only `#ID`.
// Every action writes the fragment, and render() makes the controls and the list match it.

const STATUSES_WORST_FIRST = ["errored", "failed", "warned", "passed", "skipped"];
const STATUS_FILTERS = {
  failing: ["errored", "failed"],
  problems: ["errored", "failed", "warned"],
  passing: ["passed"],
};

const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const form = document.getElementById("filters");
const searchInput = form.elements.q;
const controls = queryAll("[name]", form);
const tierCards = queryAll(".tiers button");
const tierNames = tierCards.map((card) => card.value);
const panels = queryAll("details[id]");
const skills = queryAll(".skill").map((element) => ({
  element,
  words: element.dataset.words.toLowerCase(),
  cells: queryAll("[data-column]", element).map((cell) => cell.dataset),
  items: queryAll("[data-tier]", element),
  sections: queryAll(".panel > section", element),
}));
const searchTexts = new WeakMap();
let isTyping = false;

function readState() {
  const fragment = location.hash.slice(1);
  return new URLSearchParams(fragment.includes("=") ? fragment : fragment && `at=${fragment}`);
}

function getOpenIds() {
  return panels.filter((panel) => panel.open).map((panel) => panel.id);
}

/** Write the controls and open panels to the URL. `targetId` is the element to scroll to. */
function saveState({ targetId = "", replace = false } = {}) {
  const entries = [...new FormData(form), ["open", getOpenIds().join(" ")], ["at", targetId]];
  const hash = `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
}

function getSearchText(item) {
  if (!searchTexts.has(item)) searchTexts.set(item, `${item.dataset.tier} ${item.textContent}`.toLowerCase());
  return searchTexts.get(item);
}

/** Return the worst status of `skill` in `tiers`, or in all tiers if `tiers` is empty. */
function getStatus(skill, tiers) {
  const cells = skill.cells.filter((cell) => !tiers.length || tiers.includes(cell.column));
  return STATUSES_WORST_FIRST.find((status) => cells.some((cell) => cell.status === status)) ?? "skipped";
}

function applyFilters() {
  const { q, status, ...allFacets } = Object.fromEntries(new FormData(form));
  const facets = Object.entries(allFacets).filter(([, value]) => value);
  const words = q.toLowerCase().match(/\S+/g) ?? [];
  let findingCount = 0;
  for (const skill of skills) {
    // A word that is not in the skill's name or path must be in an item, or be a tier's name.
    const otherWords = words.filter((word) => !skill.words.includes(word));
    const tiers = allFacets.tier ? [allFacets.tier] : otherWords.filter((word) => tierNames.includes(word));
    for (const item of skill.items) {
      item.hidden = !(
        facets.every(([name, value]) => item.dataset[name] === value) &&
        otherWords.every((word) => getSearchText(item).includes(word))
      );
    }
    for (const section of skill.sections) {
      const hasItems = section.querySelector("[data-tier]") !== null;
      section.hidden = hasItems && !section.querySelector("[data-tier]:not([hidden])");
    }
    const matches = skill.items.filter((item) => !item.hidden);
    const needsMatch = otherWords.length > 0 || facets.some(([name]) => name !== "tier");
    const skillStatus = getStatus(skill, tiers);
    const isRelevant = matches.length > 0 || (!needsMatch && !(tiers.length && skillStatus === "skipped"));
    skill.element.hidden = !(isRelevant && (!status || STATUS_FILTERS[status].includes(skillStatus)));
    if (!skill.element.hidden) findingCount += matches.filter((item) => item.dataset.severity).length;
  }
  const shownCount = skills.filter((skill) => !skill.element.hidden).length;
  const findings = `${findingCount} ${findingCount === 1 ? "finding" : "findings"}`;
  document.getElementById("shown").value = `${shownCount} of ${skills.length} shown, with ${findings}.`;
  document.getElementById("no-match").hidden = shownCount > 0 || !skills.length;
  for (const card of tierCards) card.ariaPressed = card.value === allFacets.tier;
}

function setControls(state) {
  for (const control of controls) {
    control.value = state.get(control.name) ?? "";
    if (control.selectedIndex === -1) control.value = ""; // The URL names an option that is not here.
  }
  applyFilters();
}

/** Open the panels around `target`, and clear the filters if they hide it. */
function revealElement(target) {
  if (target.closest("[hidden]")) setControls(new URLSearchParams());
  for (let panel = target.closest("details"); panel; panel = panel.parentElement.closest("details")) {
    panel.open = true;
  }
  document.querySelector(".target")?.classList.remove("target");
  target.classList.add("target");
}

function render() {
  const state = readState();
  const openIds = new Set(state.get("open")?.split(" "));
  for (const panel of panels) panel.open = openIds.has(panel.id);
  setControls(state);
  document.querySelector(".target")?.classList.remove("target");
  const target = state.get("at") && document.getElementById(state.get("at"));
  if (target) {
    revealElement(target);
    target.scrollIntoView();
  }
  isTyping = false;
}

function moveFocus(step) {
  const visible = skills.map((skill) => skill.element).filter((element) => !element.hidden);
  const index = visible.indexOf(document.activeElement.closest(".skill"));
  visible[Math.max(index + step, 0)]?.firstElementChild.focus();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => {
  applyFilters();
  const isSearch = event.target === searchInput;
  saveState({ replace: isTyping && isSearch }); // A search is one history entry, not one per key.
  isTyping = isSearch;
});
form.addEventListener("reset", (event) => {
  event.preventDefault();
  setControls(new URLSearchParams());
  saveState();
});

for (const card of tierCards) {
  card.addEventListener("click", () => {
    const hasProblems = skills.some((skill) => STATUS_FILTERS.problems.includes(getStatus(skill, [card.value])));
    const filters = { tier: card.value, status: hasProblems ? "problems" : "" };
    setControls(new URLSearchParams(card.ariaPressed === "true" ? {} : filters));
    saveState();
    form.scrollIntoView({ block: "nearest" });
  });
}

document.addEventListener("click", (event) => {
  if (event.target !== searchInput) isTyping = false;
  const link = event.target.closest("a[href^='#']");
  const panel = event.target.closest("summary")?.parentElement;
  if (link) {
    const target = document.getElementById(link.hash.slice(1));
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    revealElement(target);
    saveState({ targetId: target.id });
    target.scrollIntoView(); // After saveState, so that Back returns to the link.
  } else if (panel?.id) {
    // The toggle event is asynchronous, and does not tell a click from render().
    event.preventDefault();
    panel.open = !panel.open;
    saveState();
  }
});

document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const actions =
    event.target === searchInput
      ? { Enter: () => moveFocus(1), ArrowDown: () => moveFocus(1) }
      : { "/": () => searchInput.select(), j: () => moveFocus(1), k: () => moveFocus(-1) };
  if (actions[event.key]) {
    event.preventDefault();
    actions[event.key]();
  }
});

// On a narrow screen a table row becomes a list of labelled values.
for (const table of queryAll("table")) {
  const labels = queryAll("th", table).map((heading) => heading.textContent.trim());
  for (const cell of queryAll("td", table)) cell.dataset.label = labels[cell.cellIndex] ?? "";
}

addEventListener("popstate", render);
render();
