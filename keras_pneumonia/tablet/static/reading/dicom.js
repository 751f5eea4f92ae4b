export const isDicom = () => false; export function readDicom() {}
