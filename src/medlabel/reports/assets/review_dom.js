// DOM helpers and the modal dialog. Users' text only ever becomes a text node or an attribute value.

const getElement = (id) => document.getElementById(id);
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const wrapIndex = (index, length) => (index + length) % length;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

// The click does not reach the row that holds the button.
function createButton(properties, text, action) {
  const onclick = (event) => {
    event.stopPropagation();
    action();
  };
  return createElement("button", { ...properties, onclick }, text);
}

function setChildren(id, children) {
  const fragment = new DocumentFragment();
  for (const child of children) fragment.append(child);
  getElement(id).replaceChildren(fragment);
}

// Like `setChildren`, but leaves the nodes that stay untouched, so that the browser keeps their layout.
function patchChildren(id, children) {
  const parent = getElement(id);
  const retained = new Set(children);
  for (const child of [...parent.children]) if (!retained.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

function showMessage(message) {
  getElement("message").textContent = message;
}

function scrollToElement(selector) {
  document.querySelector(selector)?.scrollIntoView({ block: "nearest" });
}

// With the focus on the note, Space and PageDown scroll it and cannot press a button again.
function focusNote() {
  getElement("note").focus({ preventScroll: true });
}

// `choices` maps each button's text to its action. Cancel is added and has the focus, so a stray Enter is harmless.
function showDialog(title, content, choices, onCancel = focusNote) {
  const dialog = getElement("dialog");
  const closeWith = (action) => () => {
    dialog.close();
    focusNote();
    action();
  };
  const buttons = Object.entries({ ...choices, Cancel: onCancel }).map(([text, action]) =>
    createButton({}, text, closeWith(action)),
  );
  getElement("dialog-title").textContent = title;
  setChildren("dialog-content", content);
  setChildren("dialog-buttons", buttons);
  dialog.oncancel = (event) => {
    event.preventDefault();
    closeWith(onCancel)();
  };
  dialog.showModal();
  buttons.at(-1).focus();
}
