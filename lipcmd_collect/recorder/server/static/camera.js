// The camera's live view, to take one's place by.

import { $, write } from "./page.js";

let latest = null;

export async function drawCamera(view) {
  latest = view;
  const bytes = Uint8Array.from(atob(view.image), (letter) => letter.charCodeAt(0));
  const image = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
  // It may have been cleared while it was decoded.
  if (latest === view) {
    Object.assign($("mouth"), { width: image.width, height: image.height });
    $("mouth").getContext("2d").drawImage(image, 0, 0);
    $("camera").hidden = false;
    $("camera").dataset.shows = view.shows;
    write("framing", view.advice);
  }
  image.close();
}

/** `keepRoom`: frames may come again, and the word must not jump meanwhile. */
export function clearCamera(keepRoom) {
  latest = null;
  $("mouth").width = $("mouth").height = 1; // This erases it.
  $("camera").hidden ||= !keepRoom;
  write("framing", "");
}
