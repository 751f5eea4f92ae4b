// The button that adds the page to the home screen, in browsers that offer it.
import { element } from "./dom.js";

addEventListener("beforeinstallprompt", (offer) => {
  offer.preventDefault();
  element("install").hidden = false;
  element("install").onclick = () => {
    element("install").hidden = true;
    offer.prompt();
  };
});
