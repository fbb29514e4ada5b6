// Finds stations, areas and places, however an address is spelled.
const SHORT_FORMS = new Map(Object.entries({
  street: "st", saint: "st", avenue: "ave", av: "ave", boulevard: "blvd", road: "rd", drive: "dr", place: "pl",
  square: "sq", parkway: "pkwy", lane: "ln", court: "ct", terrace: "ter", fort: "ft", mount: "mt",
  north: "n", south: "s", east: "e", west: "w", first: "1", second: "2", third: "3", fourth: "4", fifth: "5",
  sixth: "6", seventh: "7", eighth: "8", ninth: "9", tenth: "10", eleventh: "11", twelfth: "12",
}));
const MOST_MATCHES = 8;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}|['’]/gu, "").toLowerCase().trim();
const shortForm = (word) => SHORT_FORMS.get(word) ?? word;

function wordsOf(text) {
  const words = plain(text).replace(/(\d)(st|nd|rd|th)\b/g, "$1").match(/\p{L}+|\p{N}+/gu) ?? [];
  return words.filter((word) => word !== "and" && word !== "at");
}

const searchable = remembered(({ name, id = "" }) => {
  const spelled = wordsOf(name), words = spelled.map(shortForm);
  return { name: plain(name), id: plain(id), words, phrase: ` ${words.join(" ")} `, all: [...spelled, ...words] };
});

// Every word must be there, in any order. 7 is never 17, and is 71 only while it is being typed.
// Longer words, and those of other scripts, may lie inside a compound.
function merit(target, typed, words) {
  const { name, id, all, phrase, words: own } = searchable(target);
  if (typed === name || typed === id) return 1000;
  const isWhole = (word) => all.includes(shortForm(word));
  const isPart = (word, at) =>
    (isNaN(word) || (at === words.length - 1 && typed.endsWith(word))) &&
    all.some((other) => other.startsWith(word) || (isNaN(word) && !/^[a-z]{1,3}$/.test(word) && other.includes(word)));
  if (!words.length || !words.every((word, at) => isWhole(word) || isPart(word, at))) return Number(id.startsWith(typed));
  const short = words.map(shortForm);
  const pairs = short.slice(1).filter((word, at) => phrase.includes(` ${short[at]} ${word} `)).length;
  const isSame = [...short].sort().join() === [...own].sort().join();
  return 2 + 10 * words.filter(isWhole).length + 2 * pairs + isSame;
}

// Of equal matches, the earlier target wins.
function matches(targets, query) {
  const typed = plain(query), words = wordsOf(query);
  const rated = targets.map((target) => ({ target, merit: typed && merit(target, typed, words) }));
  return rated.filter((match) => match.merit).sort((a, b) => b.merit - a.merit).map((match) => match.target);
}

// For a corner with no station: those a numbered street or two away.
function neighbours(targets, query) {
  const words = wordsOf(query).map(shortForm);
  const moved = (by) => words.flatMap((word, at) => (isNaN(word) ? [] : `${words.with(at, +word + by).join(" ")}.`));
  return words.length > 1 ? [...new Set([-1, 1, -2, 2].flatMap(moved).flatMap((near) => matches(targets, near)))] : [];
}

function startSearch(targets, choose) {
  const box = byId("search"), list = byId("matches");
  let found = [], active = -1, isGuess = false;

  function mark(at) {
    active = at;
    every("[role=option]", list).forEach((option, row) => (option.ariaSelected = row === at));
    box.setAttribute("aria-activedescendant", at < 0 ? "" : `match-${at}`);
  }

  function close() {
    found = [];
    list.replaceChildren();
    box.ariaExpanded = false;
  }

  function pick(target) {
    close();
    choose(target);
  }

  function option(target, row) {
    const item = element("li", target.name, { id: `match-${row}`, role: "option", onclick: () => pick(target) });
    item.append(element("small", target.hint));
    return item;
  }

  function open() {
    found = matches(targets, box.value);
    isGuess = !found.length;
    found = (isGuess ? neighbours(targets, box.value) : found).slice(0, MOST_MATCHES);
    list.replaceChildren(...found.map(option));
    if (isGuess && box.value.trim()) list.prepend(element("li", `Nothing matches.${found.length ? " Close to it:" : ""}`));
    box.ariaExpanded = found.length > 0;
    mark(-1);
  }

  function step(by) {
    if (!found.length) open();
    if (found.length) mark((Math.max(active, by < 0 ? 0 : -1) + by + found.length) % found.length);
  }

  const keys = {
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    Escape: close,
    Enter: () => (isGuess && active < 0 ? step(1) : found.length && pick(found[Math.max(active, 0)])),
  };
  Object.assign(box, { oninput: open, onblur: close, onkeydown: (event) => press(keys, event) });
  list.onmousedown = (event) => event.preventDefault(); // or the box would lose focus, and close the list
}
