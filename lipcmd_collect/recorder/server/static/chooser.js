// Choosing or enrolling the participant.

import { $, write } from "./page.js";

export function drawPeople({ people, conditions, consent_text }, send) {
  const open = (participant) =>
    send({ type: "open", participant, condition: $("condition").value || null, guided: true });
  $("people").replaceChildren(...people.map((person) => row(person, open)));
  $("conditions").hidden = conditions.length < 2;
  $("condition").replaceChildren(new Option("All", ""), ...conditions.map((name) => new Option(name, name)));
  write("consent", consent_text);
  $("newcomer").open = people.length === 0;
  $("enrol").reset();
  $("enrol").onsubmit = (event) => {
    event.preventDefault();
    const { participant, consent } = Object.fromEntries(new FormData(event.target));
    send({ type: "enrol", participant: participant.trim(), consent });
  };
}

function row({ id, filled, total }, open) {
  const [item, button, progress] = ["li", "button", "small"].map((tag) => document.createElement(tag));
  progress.textContent = `${filled.toLocaleString()} of ${total.toLocaleString()}`;
  button.append(`${id} `, progress);
  button.onclick = () => open(id);
  item.append(button);
  return item;
}
