// What currently holds on a board: pinned findings, open warnings and challenges, claims, and related boards.
import { createElement, renderIfChanged, updateChildren } from "../rendering/dom.js";
import { formatTaskPreview } from "../rendering/task_preview.js";
import { formatRelativeTime } from "../rendering/time.js";
import { renderAgentName } from "./board_style.js";

const SUBTASK_ORDER = ["claimed", "open", "blocked", "done"];
const MAX_VISIBLE_SUBTASKS = 8;

export const renderSectionTitle = (title, count) => createElement("h2.section-label", title, count > 0 && createElement("span", `${count}`));

// One list of the overview. `filters` is the address that shows all of its findings.
class OverviewSection {
  #header = createElement("header");
  #list = createElement("div.entry-list");

  constructor(name, title, filters, navigate) {
    Object.assign(this, { name, title, showAll: () => navigate(filters) });
    this.node = createElement(`section.overview-section.${name}-section`, { "aria-label": title }, this.#header, this.#list);
  }

  renderFindings(view, renderer) {
    const { findings = [], total = 0 } = view?.overview[this.name] ?? {};
    this.node.hidden = !findings.length;
    renderIfChanged(this.#header, [total, findings.length], () => [
      renderSectionTitle(this.title, total),
      total > findings.length && createElement("button.link", { click: this.showAll }, `Show all ${total}`),
    ]);
    updateChildren(this.#list, findings.map((finding) => renderer.getNode(view, finding)));
    return findings.map((finding) => finding.seq);
  }
}

export class Overview {
  constructor(navigate) {
    this.sections = [
      new OverviewSection("pinned", "Pinned", { standing: "pinned" }, navigate),
      new OverviewSection("warnings", "Open warnings", { kind: "warning", standing: "current" }, navigate),
      new OverviewSection("challenges", "Open challenges", { kind: "challenge", standing: "current" }, navigate),
    ];
    this.node = createElement("div.overview", this.sections.map((section) => section.node));
  }

  // Returns the seqs of the findings that it shows. A null `view` empties it.
  renderFindings(view, renderer) {
    return new Set(this.sections.flatMap((section) => section.renderFindings(view, renderer)));
  }
}

function renderSubtask(view, { subtask, status, holder, description, paths, depends_on: dependencies, expires_at: expiry }, isSnapshot) {
  const lease = status === "claimed" && !isSnapshot && `expires ${formatRelativeTime(expiry).replace("just now", "soon")}`;
  const state = status === "blocked" ? `blocked by ${dependencies.join(", ")}` : lease || status;
  return createElement(
    `li.subtask.${status}`,
    { title: description },
    createElement("b", createElement("bdi", subtask)),
    createElement("small", holder && renderAgentName(view, holder), createElement("span", state)),
    status === "claimed" && paths.map((path) => createElement("button.path", { "data-filter-path": path }, path)),
  );
}

export function renderClaims(view, isSnapshot) {
  const subtasks = SUBTASK_ORDER.flatMap((status) => view.subtasks.filter((subtask) => subtask.status === status));
  if (!subtasks.length) return null;
  const claimCount = subtasks.filter(({ status }) => status === "claimed").length;
  const items = subtasks.map((subtask) => renderSubtask(view, subtask, isSnapshot));
  const otherItems = items.splice(Math.max(claimCount, MAX_VISIBLE_SUBTASKS));
  const omittedNote = view.subtasks_left_out > 0 && createElement("p.muted", `and ${view.subtasks_left_out} more, which `, createElement("code", "muffin-mcp claims"), " lists");
  return createElement(
    "section.claims",
    { "aria-label": "Claims" },
    renderSectionTitle(claimCount ? "Claims" : "Subtasks", claimCount),
    createElement("ul", items),
    otherItems.length > 0 && createElement("details", createElement("summary", `${otherItems.length} more`), createElement("ul", otherItems), omittedNote),
  );
}

// `openBoard` is absent in an export, which contains only one board.
export function renderRelatedBoards({ parent, children, run }, openBoard) {
  function renderBoardLink({ board, task }) {
    const name = createElement("bdi", board);
    return createElement("li", openBoard ? createElement("button.link", { click: () => openBoard(board) }, name) : createElement("b", name), task && createElement("small", { dir: "auto" }, formatTaskPreview(task)));
  }
  const renderList = (title, boards) => createElement("section.related-boards", { "aria-label": title }, renderSectionTitle(title), createElement("ul", boards.map(renderBoardLink)));
  return [parent && renderList("Parent board", [{ board: parent }]), children.length > 0 && renderList(run ? "Follow-ups" : "Questions", children)];
}
