// Choosing or enrolling the participant.

import { $, element, write } from "./page.js";

let drawn = null;

/** The list is asked for again and again, so what the person has chosen or typed is kept. */
export function drawPeople(listing, send) {
  if (JSON.stringify(listing) === drawn) return;
  drawn = JSON.stringify(listing);
  const { people, conditions, consent_text, covers } = listing;
  const [form, condition] = [$("enrol"), $("condition").value];
  const open = (participant) =>
    send({ type: "open", participant, condition: $("condition").value || null, guided: true });
  $("people").replaceChildren(...people.map((person) => row(person, open)));
  $("conditions").hidden = conditions.length < 2;
  $("condition").replaceChildren(
    new Option("All", ""),
    ...conditions.map((name) => new Option(name, name, false, name === condition)),
  );
  write("consent", consent_text);
  write("covers", `Agrees to publication too, ${covers.join(" and ")} included`);
  $("covered").hidden = covers.length === 0;
  if (people.some(({ id }) => id === form.elements.participant.value.trim())) {
    form.reset();
    $("newcomer").open = false;
  }
  $("newcomer").open ||= people.length === 0;
  form.onsubmit = (event) => {
    event.preventDefault();
    const { participant, consent } = Object.fromEntries(new FormData(form));
    const answer = consent === "covered" ? { consent: "release", covers } : { consent };
    send({ type: "enrol", participant: participant.trim(), ...answer });
  };
}

function row({ id, filled, total }, open) {
  const [item, button] = [element("li"), element("button")];
  const progress = `${filled.toLocaleString()} of ${total.toLocaleString()}`;
  button.append(element("span", `${id} `), element("small", progress));
  button.onclick = () => open(id);
  item.append(button);
  return item;
}
