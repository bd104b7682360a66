document.body.append(document.getElementById("state")?.textContent ?? "");
