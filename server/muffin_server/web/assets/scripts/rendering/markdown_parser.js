// Configures markdown-it so that unfenced commands, identifiers and program output keep every character.
// The rules for escapes, entities, block quotes, links, images and HTML are never enabled.
import { escapeControlCharacters } from "./dom.js";
import { DISPLAY_FORMULA_CLOSERS, matchFormula } from "./tex.js";

// Placeholders for characters that must not act as markup. The source's own control characters are escaped first.
const MASKS = { "|": "\x01", "~": "\x02" };
const LITERAL_MARKUP = /\\\||`[^`\n]+`|^ *~+\^.*$|^ +~{4,} *$/gm;
const FENCE_LINE = /^(```|~~~)/;
const OUTPUT_START = /^(Traceback \(most recent call last\):|diff --git |--- \S|@@ .*@@|\$ \S|>>> )/;
const LIST_ITEM = /^([-*+]|\d+[.)]) /;
// Backticks that follow a word or `=` are a command substitution or a template literal.
const LITERAL_BACKTICKS = /(?<=[\w=$])`[^`\n]*`|`[^`\n]*(?=\n|$)(?<!^`)/y;
const REFERENCE = /(?<![\w&/#:=]|(?:issue|PR|pull request|colou?r:?) )#([1-9]\d{0,8})(?![\w;-])/iy;

let parser = null;

export const unmaskText = (text) => text.replaceAll(MASKS["|"], "|").replaceAll(MASKS["~"], "~");

// Returns markdown-it's tokens and the source lines that their `map` refers to. Both contain `MASKS`.
export function parseMarkdown(text, environment) {
  parser ??= createParser();
  const maskMarkup = (match) => match.replace(/[|~]/g, (character) => MASKS[character]);
  const source = escapeControlCharacters(text).replace(LITERAL_MARKUP, maskMarkup);
  return { tokens: parser.parse(source, environment), lines: source.split("\n") };
}

function createParser() {
  const markdown = loadMarkdownIt()("zero").enable(["table", "fence", "list", "heading", "backticks", "emphasis"]);
  markdown.block.ruler.before("table", "output", parseOutputBlock, { alt: ["paragraph"] });
  markdown.block.ruler.before("table", "display_formula", parseDisplayFormula, { alt: ["paragraph"] });
  markdown.block.ruler.before("table", "dedented_line", isDedentedLine, { alt: ["paragraph"] });
  markdown.inline.ruler.before("backticks", "literal_backticks", parseLiteralBackticks);
  markdown.inline.ruler.before("backticks", "formula", parseFormula);
  markdown.inline.ruler.before("backticks", "reference", parseReference);
  return markdown;
}

const getBlockLine = (state, index) => state.src.slice(state.bMarks[index] + state.tShift[index], state.eMarks[index]);

// Ends a list item's paragraph. Markdown would otherwise indent an unindented line as part of the item above it.
const isDedentedLine = (state, line, endLine, isLookahead) => isLookahead && state.sCount[line] < state.blkIndent;

// An unfenced traceback, diff, shell session or indented block, up to the next blank line or fence.
function parseOutputBlock(state, startLine, endLine, isLookahead) {
  const line = getBlockLine(state, startLine);
  const startsDiff = /^[-+]/.test(line) && startLine + 1 < endLine && /^(-\+|\+-)$/.test(line[0] + getBlockLine(state, startLine + 1)[0]);
  const isOutput = OUTPUT_START.test(line) || startsDiff || /^[-+*]( {2,}|\t)\S/.test(line);
  if (isLookahead) return isOutput;
  const indent = state.sCount[startLine] - state.blkIndent;
  const startsOtherBlock = indent < 4 && (FENCE_LINE.test(line) || LIST_ITEM.test(line) || line.startsWith("|"));
  if (!isOutput && (indent <= 0 || startsOtherBlock)) return false;
  const continuesBlock = (index) => !state.isEmpty(index) && state.sCount[index] >= state.blkIndent && !FENCE_LINE.test(getBlockLine(state, index));
  state.line = startLine + 1;
  while (state.line < endLine && continuesBlock(state.line)) state.line++;
  const token = state.push("output", "pre", 0);
  token.content = state.getLines(startLine, state.line, state.blkIndent, false);
  token.info = startsDiff ? "diff" : "";
  return true;
}

// A formula whose delimiters are on their own lines. Its other lines could otherwise start a list.
function parseDisplayFormula(state, startLine, endLine, isLookahead) {
  const closer = state.env.isMathematical && DISPLAY_FORMULA_CLOSERS.get(getBlockLine(state, startLine).trim());
  if (!closer) return false;
  let lastLine = startLine + 1;
  while (lastLine < endLine && !state.isEmpty(lastLine) && getBlockLine(state, lastLine).trim() !== closer) lastLine++;
  if (lastLine === endLine || state.isEmpty(lastLine)) return false;
  if (isLookahead) return true;
  state.line = lastLine + 1;
  const content = state.getLines(startLine, state.line, state.blkIndent, false).trim();
  const formula = matchFormula(content, 0);
  Object.assign(state.push(formula?.source === content ? "formula" : "output", "", 0), { content, meta: formula });
  return true;
}

function matchAtPosition(pattern, state) {
  pattern.lastIndex = state.pos;
  return pattern.exec(state.src);
}

function parseLiteralBackticks(state) {
  const match = matchAtPosition(LITERAL_BACKTICKS, state);
  if (!match) return false;
  const literal = match[0].endsWith("`") ? match[0] : "`";
  state.pending += literal;
  state.pos += literal.length;
  return true;
}

function parseFormula(state) {
  const formula = state.env.isMathematical && matchFormula(state.src, state.pos);
  if (!formula) return false;
  Object.assign(state.push("formula", "", 0), { content: formula.source, meta: formula });
  state.pos += formula.source.length;
  return true;
}

function parseReference(state) {
  const match = matchAtPosition(REFERENCE, state);
  if (!match || !(Number(match[1]) < state.env.seq)) return false;
  Object.assign(state.push("reference", "", 0), { content: match[0], meta: Number(match[1]) });
  state.pos += match[0].length;
  return true;
}
