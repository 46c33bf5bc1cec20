method: krogstad
