// The shortest edit between two lists, by Myers's algorithm.

const MOST_EDITS = 1500;

/**
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Int32Array[] | null} For each count of edits, how far each diagonal reaches; null past the limit.
 */
function search(before, after) {
  const trace = [];
  let reach = new Int32Array(1);
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const last = reach;
    reach = new Int32Array(edits + 1);
    trace.push(reach);
    for (let i = 0; i <= edits; i++) {
      let x = i === 0 || (i < edits && last[i - 1] < last[i]) ? last[i] : last[i - 1] + 1;
      let y = x - (2 * i - edits);
      for (; x < before.length && y < after.length && before[x] === after[y]; y++) x++;
      reach[i] = x;
      if (x >= before.length && y >= after.length) return trace;
    }
  }
  return null;
}

/**
 * Where the lists differ too much to say, all between their common ends counts as replaced.
 * @param {string[]} before
 * @param {string[]} after
 * @returns {{removed: Set<number>, added: Set<number>}} Indices in `before`, and in `after`.
 */
export function difference(before, after) {
  let [head, tail] = [0, 0];
  const shorter = Math.min(before.length, after.length);
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  const [old, fresh] = [before, after].map((list) => list.slice(head, list.length - tail));
  const trace = search(old, fresh);
  if (!trace) return { removed: new Set(old.map((_, i) => head + i)), added: new Set(fresh.map((_, i) => head + i)) };

  const [removed, added] = [new Set(), new Set()];
  for (let edits = trace.length - 1, i = (old.length - fresh.length + edits) / 2; edits > 0; edits--) {
    const last = trace[edits - 1];
    if (i === 0 || (i < edits && last[i - 1] < last[i])) added.add(head + last[i] - (2 * i - edits + 1));
    else removed.add(head + last[--i]);
  }
  return { removed, added };
}
