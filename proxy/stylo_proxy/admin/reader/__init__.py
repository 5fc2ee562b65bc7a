"""The reader's back end. It keeps no state: the browser holds the page and the changes, and saves through the API."""
