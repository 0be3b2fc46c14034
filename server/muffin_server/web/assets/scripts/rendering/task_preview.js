// Shortens the start of a task, as the server lists it, for a link to its board.

// The server's `TASK_PREVIEW_LENGTH`, in code points.
const TASK_PREVIEW_LENGTH = 200;

// Returns the first paragraph, because a task's attachments and earlier work follow it.
export function formatTaskPreview(task) {
  const paragraphs = task.trim().split(/\n\s*\n/);
  const isTruncated = paragraphs.length === 1 && [...task].length >= TASK_PREVIEW_LENGTH;
  return paragraphs[0] + (isTruncated ? "…" : "");
}
