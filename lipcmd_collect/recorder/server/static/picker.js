// Picking a recent take: to redo it, to keep it, or to say that it was another word.

import { $, element, write } from "./page.js";

let take = null;

export function openPicker({ recent, pause }, send) {
  const likeliest = recent.find(({ prompt }) => prompt === pause.pick) ?? recent.at(-1);
  $("takes").replaceChildren(...[...recent].reverse().map((each) => row(each, each === likeliest)));
  $("takes").querySelector(":checked").parentElement.scrollIntoView({ block: "nearest" });
  choose(likeliest);
  $("again").onclick = () => send({ type: "redo", slot: take });
  $("keep").onclick = () => send({ type: "restore", take: take.id });
  $("another").onclick = () => send({ type: "words" });
  $("cancel").onclick = () => send({ type: "resume", pause });
  $("relabel").onclick = () =>
    $("words").value && send({ type: "relabel", take: take.id, word: $("words").value });
}

export function drawWords({ words }) {
  const others = words.filter((word) => word !== take.word);
  $("words").replaceChildren(new Option("Choose…", ""), ...others.map((word) => new Option(word, word)));
  showActions(true);
  $("words").focus();
}

function choose(chosen) {
  take = chosen;
  write("again", `Redo “${take.word}”`);
  showActions(false);
}

function showActions(relabelling) {
  const stored = take.id && take.status === "accepted";
  $("other").hidden = $("relabel").hidden = !relabelling;
  $("again").hidden = relabelling;
  $("another").hidden = relabelling || !stored;
  $("keep").hidden = relabelling || !stored || take.counts;
}

function row(each, checked) {
  const [label, input] = [element("label"), element("input")];
  Object.assign(input, { type: "radio", name: "take", checked, onchange: () => choose(each) });
  const number = each.repetition ? `#${each.repetition}` : "practice";
  const about = [number, each.condition !== "default" && each.condition, fate(each)];
  label.className = "choice";
  label.append(input, element("bdi", each.word), element("small", about.filter(Boolean).join(" · ")));
  return label;
}

function fate({ id, status, counts, redone, flags }) {
  if (status === "rejected") return "rejected";
  if (redone) return "redone";
  if (id && !counts) return "no movement";
  return flags.some((flag) => flag !== "no_movement") ? "flagged" : id ? "saved" : "not saved";
}
