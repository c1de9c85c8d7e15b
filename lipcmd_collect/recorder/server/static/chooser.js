// Choosing or enrolling the participant.

import { $, element, write } from "./page.js";

const QUESTIONS = {
  voice: "Voice: a release may hold their voice",
  video: "Video: they may be filmed, and a release may show their mouth",
  face: "Face: they may be filmed, and a release may show their whole face",
};

let drawn = null;

/** The list is asked for again and again, so what the person has chosen or typed is kept. */
export function drawPeople(listing, send) {
  if (JSON.stringify(listing) === drawn) return;
  drawn = JSON.stringify(listing);
  const { people, conditions, consent_text, covers } = listing;
  const [form, condition] = [$("enrol"), $("condition").value];
  const open = (person) => {
    if (person.needs_video_consent) return askToFilm(person, listing, send);
    const condition = $("condition").value || null;
    send({ type: "open", participant: person.id, condition, guided: true });
  };
  $("filming").reset();
  $("people").replaceChildren(...people.map((person) => row(person, open)));
  $("conditions").hidden = conditions.length < 2;
  $("condition").replaceChildren(
    new Option("All", ""),
    ...conditions.map((name) => new Option(name, name, false, name === condition)),
  );
  write("consent", consent_text);
  const ticked = new FormData(form).getAll("covers");
  $("covers").replaceChildren(...covers.map((cover) => question(cover, ticked.includes(cover))));
  if (people.some(({ id }) => id === form.elements.participant.value.trim())) {
    form.reset();
    $("newcomer").open = false;
  }
  $("newcomer").open ||= people.length === 0;
  form.onsubmit = (event) => {
    event.preventDefault();
    const { participant, consent } = Object.fromEntries(new FormData(form));
    const covers = new FormData(form).getAll("covers");
    send({ type: "enrol", participant: participant.trim(), consent, covers });
  };
}

/** For someone who was enrolled without agreeing to video. */
function askToFilm({ id, consent }, { consent_text, covers }, send) {
  const form = $("filming");
  const show = (shown) => {
    form.hidden = !shown;
    $("people").hidden = $("newcomer").hidden = shown;
  };
  write("unfilmed", `${id} agreed to ${consent}, but not yet to being filmed`);
  write("consent-again", consent_text);
  const asked = covers.filter((cover) => cover !== "voice");
  $("more-covers").replaceChildren(...asked.map((cover) => question(cover, false)));
  form.onreset = () => show(false);
  form.onsubmit = (event) => {
    event.preventDefault();
    const covers = new FormData(form).getAll("covers");
    if (covers.length) send({ type: "cover", participant: id, covers });
    else write("error", "Nothing is ticked. If they do not agree, press Cancel.");
  };
  show(true);
}

function question(cover, checked) {
  const [label, box] = [element("label"), element("input")];
  Object.assign(box, { type: "checkbox", name: "covers", value: cover, checked });
  label.className = "choice";
  label.append(box, QUESTIONS[cover]);
  return label;
}

function row(person, open) {
  const { id, filled, total, needs_video_consent } = person;
  const [item, button] = [element("li"), element("button")];
  const progress = `${filled.toLocaleString()} of ${total.toLocaleString()}`;
  button.append(element("span", `${id} `), element("small", needs_video_consent ? "no consent to video" : progress));
  button.onclick = () => open(person);
  item.append(button);
  return item;
}
