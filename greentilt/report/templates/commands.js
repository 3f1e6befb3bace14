// The page holds no path. Opened from a disk it knows its folder, so its commands can be pasted anywhere.
if (location.protocol === "file:" && !/^\/\w:/.test(location.pathname)) {
  const folder = decodeURIComponent(location.pathname).replace(/[^/]*$/, "").replaceAll("'", "'\\''");
  for (const command of document.querySelectorAll(".command")) command.prepend(`cd '${folder}' && `);
}
