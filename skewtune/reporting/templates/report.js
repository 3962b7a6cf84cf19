// MLflow shows the report from a blob in a sandbox, where no link can be followed.
if (location.protocol === "blob:") {
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      document.querySelector(link.getAttribute("href")).scrollIntoView();
    });
  }
  // The files are artifacts of the same run, under the path that precedes their links.
  for (const link of document.querySelectorAll(".files a")) link.removeAttribute("href");
}
