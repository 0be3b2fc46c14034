// The navigation list of boards, most recently active first.
import { createElement, createSvgElement, formatCount, renderIfChanged } from "../rendering/dom.js";
import { formatTaskPreview } from "../rendering/task_preview.js";
import { formatRelativeTime } from "../rendering/time.js";
import { formatAddress } from "../sources/address.js";
import { callApi } from "../sources/http_client.js";

const LOGO_PATH = "M5 12a3.6 3.6 0 0 1 .3-7A8 5 0 0 1 18.7 5a3.6 3.6 0 0 1 .3 7zM5.5 13.5h13L17 22H7z";

export function renderBrand() {
  const logo = createSvgElement("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, createSvgElement("path", { d: LOGO_PATH }));
  return createElement("div.brand", logo, "Muffin");
}

function renderBoardItem({ board, task, details }, isSelected) {
  const link = createElement(
    "a",
    { href: formatAddress({ board }), "aria-current": isSelected && "page" },
    createElement("b", createElement("bdi", board)),
    task && createElement("span", { dir: "auto" }, formatTaskPreview(task)),
    createElement("small", details),
  );
  return createElement("li", link);
}

export class BoardList {
  boards = [];
  // The most recently active board, or the token's own board if that does not exist yet.
  defaultBoard = null;
  #pageCount = 1;
  #hasMore = false;
  #selectedBoard = null;
  #items = createElement("ul");
  node = createElement("nav", { "aria-label": "Boards" }, renderBrand(), this.#items);

  async loadBoards() {
    const boards = [];
    let hasMore = true;
    for (let pageIndex = 0; hasMore && pageIndex < this.#pageCount; pageIndex++) {
      const page = await callApi("boards", { offset: boards.length });
      boards.push(...page.boards);
      hasMore = page.more;
      this.defaultBoard = boards[0]?.board ?? page.token_board;
    }
    this.boards = boards;
    this.#hasMore = hasMore;
    this.#renderItems();
  }

  selectBoard(board) {
    this.#selectedBoard = board;
    this.#renderItems();
  }

  #loadNextPage() {
    this.#pageCount++;
    this.loadBoards();
  }

  #renderItems() {
    const items = this.boards.map(({ board, task, findings, at }) => ({
      board,
      task,
      details: `${formatCount(findings, "finding")} · ${formatRelativeTime(at)}`,
    }));
    const focusedHash = this.#items.querySelector("a:focus")?.hash;
    renderIfChanged(this.#items, [items, this.#selectedBoard, this.#hasMore], () => [
      items.map((item) => renderBoardItem(item, item.board === this.#selectedBoard)),
      this.#hasMore && createElement("li", createElement("button.link", { click: () => this.#loadNextPage() }, "More boards")),
    ]);
    [...this.#items.querySelectorAll("a")].find((link) => link.hash === focusedHash)?.focus();
  }
}
