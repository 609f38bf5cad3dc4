// Maps clock time onto the waterfall's width, so that a long wait doesn't flatten the rest.

// All shortened waits together take this much room for each unit of working time.
const WAITS_SHARE = 0.3;
const SHORTEST_CUT_MS = 1000;

function gapsBetween(work, start, end) {
  const gaps = [];
  let covered = start;
  for (const [from, to] of [...work].sort((a, b) => a[0] - b[0]).concat([[end, end]])) {
    if (from > covered) gaps.push([covered, from]);
    covered = Math.max(covered, to);
  }
  return gaps;
}

/**
 * `work` holds the [from, to] of every step that is not a wait.
 * Gives `place(time)` from 0 to 1, its inverse `timeAt`, and the `cuts` that were shortened.
 */
export function timeScale(work, start, end) {
  const gaps = gapsBetween(work, start, end);
  const length = ([from, to]) => to - from;
  const working = Math.max(end - start - gaps.reduce((sum, gap) => sum + length(gap), 0), 1);
  const cuts = gaps.filter((gap) => length(gap) > Math.max(working / 2, SHORTEST_CUT_MS));
  const kept = Math.max(end - start - cuts.reduce((sum, gap) => sum + length(gap), 0), 1);
  const cutWidth = (kept * WAITS_SHARE) / Math.max(cuts.length, 1.5);

  // The points of a piecewise linear function from clock time to drawn time.
  const corners = [[start, 0]];
  const extend = (time, width) => corners.push([time, corners.at(-1)[1] + width]);
  for (const [from, to] of cuts) {
    extend(from, from - corners.at(-1)[0]);
    extend(to, Math.min(cutWidth, to - from));
  }
  extend(Math.max(end, start + 1), Math.max(end, start + 1) - corners.at(-1)[0]);
  const total = corners.at(-1)[1];

  function along(value, given, wanted) {
    const next = corners.findIndex((corner, at) => at > 0 && corner[given] >= value);
    if (next < 0) return corners.at(-1)[wanted];
    const [a, b] = [corners[next - 1], corners[next]];
    const share = (value - a[given]) / (b[given] - a[given] || 1);
    return a[wanted] + Math.max(share, 0) * (b[wanted] - a[wanted]);
  }

  return {
    cuts,
    place: (time) => along(time, 0, 1) / total,
    timeAt: (place) => along(place * total, 1, 0),
  };
}

export function spanOfTime(ms) {
  if (ms < 10) return `${ms.toFixed(1)} ms`;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} d`;
}
