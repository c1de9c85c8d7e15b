// What the participant is told in each state. Each has its own sign and words, not only a colour.

const SIGNS = { ready: "○ ", again: "↻ ", speak: "● ", done: "✓ ", fault: "✕ " };
const PAUSES = { break: "Break", setup: "Change the set-up", fault: "Stopped" };

export function cue(look, title, detail = "", word = "") {
  return { look, sign: SIGNS[look] ?? "", title, detail, word };
}

export function cueFor(state) {
  const { phase, pause, prompt, progress } = state;
  if (pause) {
    return cue(pause.kind === "fault" ? "fault" : "rest", PAUSES[pause.kind] ?? "Paused", pause.message);
  }
  if (prompt) return prompting(state);
  if (phase === "checking") return cue("rest", "Keep still", "Take your place. Listening to the tone…");
  if (phase === "done") {
    const left = progress.total - progress.filled;
    return cue("done", "Finished", left ? `Thank you!\n${left} left for the next session.` : "Thank you!");
  }
  return cue("rest", "Waiting", state.message || "The session has not begun.");
}

function prompting({ phase, prompt: { word, why, advice }, recent }) {
  if (phase === "speak") return cue("speak", "Speak", "With no voice", word);
  if (phase === "saving") return cue("ready", "Saving", "", word);
  if (["again", "doubt", "redo"].includes(why)) return cue("again", "Again: get ready", advice, word);
  if (why === "practice") {
    return cue("ready", "Practice: get ready", "After the beep, mouth it silently.", word);
  }
  const last = recent.at(-1);
  // The last word is not named: a second word on the screen could be mouthed by mistake.
  return cue("ready", "Get ready", last?.id && last.status === "accepted" ? "✓ Saved" : "", word);
}
