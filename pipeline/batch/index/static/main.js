// Starts the page.
document.body.classList.add("scripted");
document.querySelectorAll("#last-run time").forEach(sayHowLongAgo);
if (data.reports.length) {
  startTrends();
  startHistory();
  startCompare();
}
