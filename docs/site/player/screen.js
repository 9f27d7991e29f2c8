// Fetches the pictures, shows the one that is wanted, and says so if it does not come.

import { button, make, write } from "./elements.js";

const AT_ONCE = 4; // pictures fetched ahead at one time
const PATIENCE = 3000; // milliseconds of waiting before the reader is told
const LATE = "The picture for this setting has not arrived. ";
const MARGIN = 0.02; // of the picture's width, kept in view around a panel
const LEAST_WIDTH = 480; // pixels. In a narrower picture the labels cannot be read

export class PictureScreen {
  /** `scroller` holds the still picture, which stays until that of `opening` has come. */
  constructor(scroller, opening, shape) {
    this.scroller = scroller;
    this.alt = scroller.querySelector("img").alt;
    this.wanted = opening;
    this.pictures = new Map(); // for each frame that was asked for, its image and state
    this.ahead = [];
    this.complaint = make("span", { role: "alert" });
    this.again = button("Try again", () => this.retry(), { hidden: true });
    const remark = make("p", { className: "explorer-remark" }, this.complaint, this.again);
    this.element = make("div", { className: "explorer-screen" }, remark);
    this.element.style.setProperty("--height", shape.height);
    this.panels = shape.panels;
    this.restoreSize();
    scroller.before(this.element);
    scroller.replaceChildren(scroller.querySelector("img"));
    this.element.append(scroller);
  }

  get isWaiting() {
    return this.scroller.ariaBusy === "true";
  }

  want(frame) {
    this.wanted = frame;
    const state = this.pictures.get(frame)?.state;
    if (state === "arrived") return this.show();
    // A drag through missing pictures is one wait, not many.
    if (!this.isWaiting) this.startWaiting();
    if (state !== "coming") this.request(frame, frame.url);
  }

  /** Fetch these frames' pictures in turn, in place of any that were still to be asked for. */
  fetchAhead(frames) {
    this.ahead = frames.filter((frame) => !this.pictures.has(frame));
    const coming = [...this.pictures.values()].filter(({ state }) => state === "coming");
    const room = Math.max(AT_ONCE - coming.length, 0);
    for (const frame of this.ahead.slice(0, room)) this.request(frame, frame.url);
  }

  /** From the left side of the first of these panels to the right side of the last. */
  span(numbers) {
    const { left } = this.panels[numbers[0] - 1];
    const { right } = this.panels[numbers.at(-1) - 1];
    return { left, right };
  }

  /** Make the picture narrow enough for these panels to fit a phone together. */
  makeRoomFor(numbers) {
    const { left, right } = this.span(numbers);
    this.element.style.setProperty("--share-in-view", right - left + MARGIN);
  }

  scrollTo(numbers) {
    const { left, right } = this.span(numbers);
    const { scrollWidth, clientWidth } = this.scroller;
    this.scroller.scrollLeft = ((left + right) / 2) * scrollWidth - clientWidth / 2;
  }

  /** Make the picture so many pixels lower, as far as it can still be read. */
  shrinkBy(pixels) {
    if (pixels <= 0) return;
    const { width, height } = this.scroller.firstChild.getBoundingClientRect();
    const smaller = Math.max(width * (1 - pixels / height), LEAST_WIDTH);
    this.element.style.setProperty("--most-width", `${Math.floor(smaller)}px`);
    this.element.classList.toggle("smallest", smaller === LEAST_WIDTH);
  }

  restoreSize() {
    const widest = Math.max(...this.panels.map(({ left, right }) => right - left));
    this.element.style.setProperty("--share-in-view", widest + MARGIN);
    this.element.style.removeProperty("--most-width");
    this.element.classList.remove("smallest");
  }

  request(frame, url) {
    const image = make("img", { alt: this.alt, decoding: "sync", src: url });
    const picture = { image, state: "coming" };
    this.pictures.set(frame, picture);
    image.onload = () => {
      picture.state = "arrived";
      this.pictures.set(frame, picture); // a first try may come after all
      if (frame === this.wanted) this.show();
      this.fetchAhead(this.ahead);
    };
    image.onerror = () => {
      picture.state = "failed";
      if (frame === this.wanted && this.isWaiting) this.complain(LATE);
    };
  }

  /** At a new address, or the browser would go on waiting for the old request. */
  retry() {
    this.startWaiting();
    this.request(this.wanted, `${this.wanted.url}?again=${Date.now()}`);
  }

  startWaiting() {
    this.scroller.ariaBusy = "true";
    this.complain("");
    this.timer = setTimeout(() => this.complain(LATE), PATIENCE);
  }

  show() {
    this.scroller.replaceChildren(this.pictures.get(this.wanted).image);
    this.scroller.ariaBusy = "false";
    this.complain("");
  }

  complain(text) {
    clearTimeout(this.timer);
    write(this.complaint, text);
    this.again.hidden = !text;
  }
}
