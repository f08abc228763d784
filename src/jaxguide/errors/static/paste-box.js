// The error index's paste box.
// The pasted text stays in the text area. It is not sent, stored or put into the page.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const box = document.getElementById("paste-box");
  const input = box.querySelector("textarea");
  const status = box.querySelector("[role=status]");
  const answers = box.querySelector(".answers");

  function element(tag, children, properties = {}) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }
  const prose = (text) =>
    text.split("`").map((part, i) => (i % 2 ? element("code", [part]) : part));
  const link = (text, href) => (href ? element("a", [text], { href }) : text);
  const title = (entry) => link(entry.title, entry.href);

  function card(entry, position) {
    const fix = [element("strong", ["Fix. "]), ...prose(entry.fix)];
    const parts = [
      element("h3", [position ? "Also: " : "", title(entry)]),
      element("p", prose(entry.cause)),
      element("p", [...fix, " See ", link(entry.lesson, entry.lessonHref), "."]),
    ];
    if (entry.note) parts.push(element("p", [element("em", prose(entry.note))]));
    return element("div", parts, { className: "answer" });
  }

  // A script, because a page opened from a file may not fetch. It is large, so it waits
  // until somebody uses the box.
  let loading;
  const load = () =>
    (loading ??= new Promise((resolve, reject) => {
      const script = element("script", [], { src: box.dataset.catalogue });
      script.onerror = reject;
      script.onload = () => {
        const { data, stem } = jaxguideCatalogue;
        resolve({ data, explain: jaxguideExplainer(data, stem) });
      };
      document.head.append(script);
    }).catch(() => {
      loading = undefined;
      status.textContent = "The catalogue did not load. Check your connection.";
    }));

  async function answer() {
    const loaded = await load();
    if (!loaded) return;
    const { data, explain } = loaded;
    const matches = explain(input.value);
    answers.replaceChildren(...matches.slice(0, data.inFull).map(card));
    const rest = matches.slice(data.inFull).map((entry) => element("li", [title(entry)]));
    if (rest.length) answers.append(element("p", ["Also matched:"]), element("ul", rest));
    if (matches.length) {
      status.textContent = matches.length > 1 ? `${matches.length} entries, best first:` : "One entry:";
    } else {
      status.replaceChildren(...prose(input.value.trim() ? data.noMatch : ""));
    }
  }

  let pause;
  input.addEventListener("focus", load);
  input.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(answer, 300);
  });
  // Back from an entry, the browser may have put the text in again.
  addEventListener("pageshow", () => setTimeout(() => input.value && answer()));
});
