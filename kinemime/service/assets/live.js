// Starts the page under `kinemime live`, where the command line has made every choice and there is only Imitate.

import "answer";
import { on } from "events";
import { connect, send } from "link";
import "presses";
import "safety";
import { showCurtain, showStatus } from "watch";

on("opened", () => send({ type: "next" }));
on("status", async (status) => {
  await showStatus(status);
  send({ type: "next" });
});

// A file dropped here would take the page's place, and the stop button's with it.
document.ondragover = document.ondrop = (event) => event.preventDefault();
document.body.classList.add("live");
document.querySelectorAll("[data-tasks=teach]").forEach((part) => part.remove());
document.getElementById("answer").hidden = true;
showCurtain("Starting…", "Waiting for the first frame.");
connect();
